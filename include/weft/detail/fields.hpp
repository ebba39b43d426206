// Deduces and stores a tracepoint's fields in C++.
#ifndef WEFT_DETAIL_FIELDS_HPP
#define WEFT_DETAIL_FIELDS_HPP

#include <weft/detail/abi.h>

// This may be reached from inside an `extern "C"` block.
extern "C++" {

#include <cstddef>
#include <type_traits>

#define WEFT_DETAIL_INLINE __attribute__((always_inline, artificial)) inline

namespace weft::detail {

using Argument = weft_detail_argument;

template <class Value>
constexpr int scalar_type() {
  if constexpr (std::is_enum_v<Value>) {
    return scalar_type<std::underlying_type_t<Value>>();
  } else if constexpr (std::is_same_v<Value, bool>) {
    return WEFT_DETAIL_OPAQUE;
  } else if constexpr (std::is_pointer_v<Value> || std::is_null_pointer_v<Value>) {
    return WEFT_DETAIL_OPAQUE + WEFT_DETAIL_LOG2(sizeof(void*));
  } else if constexpr (std::is_floating_point_v<Value>) {
    return WEFT_DETAIL_FLOATING + (sizeof(Value) == sizeof(float) ? 2 : 3);
  } else if constexpr (std::is_integral_v<Value>) {
    constexpr int size = sizeof(Value);
    if (size > 8) return WEFT_DETAIL_UNSUPPORTED;
    return (std::is_signed_v<Value> ? WEFT_DETAIL_SIGNED : WEFT_DETAIL_UNSIGNED) + WEFT_DETAIL_LOG2(size);
  } else {
    return WEFT_DETAIL_UNSUPPORTED;
  }
}

template <class Element>
constexpr int array_type() {
  if (std::is_same_v<Element, std::byte>) return WEFT_DETAIL_SHAPE_BYTES;
  if (std::is_same_v<Element, long double>) return WEFT_DETAIL_UNSUPPORTED;
  return WEFT_DETAIL_SHAPE_ARRAY | scalar_type<Element>();
}

template <class Element>
constexpr bool is_character = std::is_same_v<Element, char>
#ifdef __cpp_char8_t
                              || std::is_same_v<Element, char8_t>
#endif
    ;

template <class Pointer>
WEFT_DETAIL_INLINE uint64_t address_of(Pointer pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}

template <class Value>
WEFT_DETAIL_INLINE uint64_t widen(Value value) {
  if constexpr (std::is_pointer_v<Value> || std::is_null_pointer_v<Value>) {
    return address_of(value);
  } else if constexpr (std::is_same_v<Value, float>) {
    uint32_t bits;
    __builtin_memcpy(&bits, &value, sizeof bits);
    return bits;
  } else if constexpr (std::is_floating_point_v<Value>) {
    const auto wide = static_cast<double>(value);
    uint64_t bits;
    __builtin_memcpy(&bits, &wide, sizeof bits);
    return bits;
  } else {
    return static_cast<uint64_t>(value);  // NOLINT(bugprone-signed-char-misuse): the sign is to be kept.
  }
}

/// What WEFT_STRING, WEFT_BYTES and WEFT_ARRAY give.
template <int range_type>
struct Range : Argument {};

template <int range_type, class Element, class Count>
WEFT_DETAIL_INLINE Range<range_type> range(const Element* first, Count count) {
  constexpr size_t size = sizeof(std::conditional_t<std::is_void_v<Element>, char, Element>);
  return {{address_of(first), static_cast<uint64_t>(count) * size}};
}

template <class Element, class Count>
WEFT_DETAIL_INLINE auto array_range(const Element* first, Count count) {
  return range<array_type<Element>()>(first, count);
}

template <class Value, class = void>
struct FieldTraits {
  static constexpr int type = WEFT_DETAIL_UNSUPPORTED;
  template <class Anything>
  static void set(Argument&, const Anything&) {}
};

template <class Value>
struct FieldTraits<Value, std::enable_if_t<scalar_type<Value>() != WEFT_DETAIL_UNSUPPORTED>> {
  static constexpr bool is_text =
      std::is_pointer_v<Value> && is_character<std::remove_const_t<std::remove_pointer_t<Value>>>;
  static constexpr int type = is_text ? WEFT_DETAIL_SHAPE_TERMINATED_TEXT : scalar_type<Value>();
  WEFT_DETAIL_INLINE static void set(Argument& to, Value from) {
    to.value = widen(from);
    if constexpr (is_text) to.size = SIZE_MAX;
  }
};

template <class Element, size_t count>
struct FieldTraits<Element[count]> {
  static constexpr int type =
      is_character<Element> ? WEFT_DETAIL_SHAPE_TERMINATED_TEXT : array_type<Element>();
  WEFT_DETAIL_INLINE static void set(Argument& to, const Element* from) {
    to = {address_of(from), sizeof(Element[count])};
  }
};

template <>
struct FieldTraits<char[]> : FieldTraits<const char*> {};

template <class Function>
struct FieldTraits<Function, std::enable_if_t<std::is_function_v<Function>>> : FieldTraits<Function*> {};

template <int range_type>
struct FieldTraits<Range<range_type>> {
  static constexpr int type = range_type;
  WEFT_DETAIL_INLINE static void set(Argument& to, const Argument& from) { to = from; }
};

template <class Container>
const Container& some();

template <class Container>
struct FieldTraits<Container,
                   std::void_t<decltype(*some<Container>().data()), decltype(some<Container>().size())>> {
  using Element = std::remove_cv_t<std::remove_reference_t<decltype(*some<Container>().data())>>;
  static constexpr int type = is_character<Element> ? WEFT_DETAIL_SHAPE_SIZED_TEXT : array_type<Element>();
  WEFT_DETAIL_INLINE static void set(Argument& to, const Container& from) {
    to = range<type>(from.data(), from.size());
  }
};

template <class Expression>
using FieldOf = FieldTraits<std::remove_cv_t<std::remove_reference_t<Expression>>>;

/// Ends a span when it is destroyed.
struct Scope {
  weft_detail_site* site;
  const uint64_t* token;

  Scope() = default;
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  WEFT_DETAIL_INLINE ~Scope() {
    const volatile uint64_t* enable_word = &site->enable_word;
    if (__builtin_expect(*enable_word == 0, 1)) return;
    Argument argument;
    argument.value = *token;
    weft_detail_emit_1(site, &argument);
    __asm__ __volatile__("");  // A tail call would leave the span's function out of its stack.
  }
};

}  // namespace weft::detail

}  // extern "C++"

#define WEFT_DETAIL_STRING(characters, length) \
  (::weft::detail::range<WEFT_DETAIL_SHAPE_SIZED_TEXT, void>(characters, length))
#define WEFT_DETAIL_BYTES(address, size) (::weft::detail::range<WEFT_DETAIL_SHAPE_BYTES, void>(address, size))
#define WEFT_DETAIL_ARRAY(numbers, count) ::weft::detail::array_range(numbers, count)
#define WEFT_DETAIL_KEY(key) ::weft::detail::widen(key)
#define WEFT_DETAIL_ASSERT static_assert

#define WEFT_DETAIL_DEDUCE(index, offset, name, ...)                                \
  using weft_field_type_##index = ::weft::detail::FieldOf<decltype((__VA_ARGS__))>; \
  enum : int { weft_type_##index = weft_field_type_##index::type };                 \
  static_assert(weft_type_##index != WEFT_DETAIL_UNSUPPORTED,                       \
                "the field " #name WEFT_DETAIL_UNSUPPORTED_TEXT);
#define WEFT_DETAIL_SET(index, ...) weft_field_type_##index::set(weft_arguments[index], (__VA_ARGS__))
#define WEFT_DETAIL_SCOPE_GUARD(variable) ::weft::detail::Scope variable

#endif
