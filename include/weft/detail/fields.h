/* Deduces and stores a tracepoint's fields in C. */
#ifndef WEFT_DETAIL_FIELDS_H
#define WEFT_DETAIL_FIELDS_H

#include <weft/detail/abi.h>

/* Not static, which a function with external linkage that is itself inline could not call. */
#define WEFT_DETAIL_INLINE extern __inline__ __attribute__((gnu_inline, always_inline, artificial))

#define WEFT_DETAIL_SETTER(name, Type, expression)                                                          \
  WEFT_DETAIL_INLINE void weft_detail_set_##name(struct weft_detail_argument* to, size_t size, Type from) { \
    (void)size;                                                                                             \
    expression;                                                                                             \
  }

/* NOLINTBEGIN(bugprone-macro-parentheses): these take types and statements. */
WEFT_DETAIL_SETTER(signed, int64_t, to->value = (uint64_t)from)
WEFT_DETAIL_SETTER(unsigned, uint64_t, to->value = from)
WEFT_DETAIL_SETTER(float, float, uint32_t bits; __builtin_memcpy(&bits, &from, 4); to->value = bits)
WEFT_DETAIL_SETTER(double, double, __builtin_memcpy(&to->value, &from, 8))
WEFT_DETAIL_SETTER(long_double, long double, weft_detail_set_double(to, 0, (double)from))
WEFT_DETAIL_SETTER(pointer, const volatile void*, to->value = (uintptr_t)from)
WEFT_DETAIL_SETTER(array, const volatile void*, to->value = (uintptr_t)from; to->size = size)
WEFT_DETAIL_SETTER(text, const char*, to->value = (uintptr_t)from; to->size = size != 0 ? size : SIZE_MAX)
WEFT_DETAIL_SETTER(range, const void*, __builtin_memcpy(to, from, sizeof *to))
void weft_detail_set_unsupported(struct weft_detail_argument* to, ...);

/* clang-format off */
#define WEFT_DETAIL_INTEGERS(apply) \
  apply(signed char, WEFT_DETAIL_SIGNED) apply(unsigned char, WEFT_DETAIL_UNSIGNED) \
  apply(short, WEFT_DETAIL_SIGNED) apply(unsigned short, WEFT_DETAIL_UNSIGNED) \
  apply(int, WEFT_DETAIL_SIGNED) apply(unsigned, WEFT_DETAIL_UNSIGNED) \
  apply(long, WEFT_DETAIL_SIGNED) apply(unsigned long, WEFT_DETAIL_UNSIGNED) \
  apply(long long, WEFT_DETAIL_SIGNED) apply(unsigned long long, WEFT_DETAIL_UNSIGNED)
#define WEFT_DETAIL_NUMBERS(apply) \
  WEFT_DETAIL_INTEGERS(apply) apply(_Bool, WEFT_DETAIL_OPAQUE) \
  apply(float, WEFT_DETAIL_FLOATING) apply(double, WEFT_DETAIL_FLOATING)
#define WEFT_DETAIL_AS_SCALAR(Type, class) Type: (class + WEFT_DETAIL_LOG2(sizeof(Type))),
#define WEFT_DETAIL_AS_ARRAY(Type, class) \
  Type(*)[]: WEFT_DETAIL_SHAPE_ARRAY + class + WEFT_DETAIL_LOG2(sizeof(Type)), \
  const Type(*)[]: WEFT_DETAIL_SHAPE_ARRAY + class + WEFT_DETAIL_LOG2(sizeof(Type)),
/* NOLINTEND(bugprone-macro-parentheses) */
#define WEFT_DETAIL_NUMBER_TYPE(number, otherwise) \
  _Generic((number), WEFT_DETAIL_NUMBERS(WEFT_DETAIL_AS_SCALAR) \
           char: (char)-1 < 0 ? WEFT_DETAIL_SIGNED : WEFT_DETAIL_UNSIGNED, default: (otherwise))
#define WEFT_DETAIL_POINTER_TYPE (WEFT_DETAIL_OPAQUE + WEFT_DETAIL_LOG2(sizeof(void*)))

/* A range is a pointer to an array whose length is the field's type, of which only the first element exists. */
#define WEFT_DETAIL_RANGE(type, address, size) \
  ((struct weft_detail_argument(*)[type])&(struct weft_detail_argument){(uintptr_t)(const void*){address}, (uint64_t)(size)})
#define WEFT_DETAIL_STRING(characters, length) WEFT_DETAIL_RANGE(WEFT_DETAIL_SHAPE_SIZED_TEXT, characters, length)
#define WEFT_DETAIL_BYTES(address, size) WEFT_DETAIL_RANGE(WEFT_DETAIL_SHAPE_BYTES, address, size)
#define WEFT_DETAIL_ARRAY(numbers, count) \
  WEFT_DETAIL_RANGE(WEFT_DETAIL_SHAPE_ARRAY | WEFT_DETAIL_NUMBER_TYPE(*(numbers), WEFT_DETAIL_UNSUPPORTED), \
                    numbers, (uint64_t)(count) * sizeof(*(numbers)))
#define WEFT_DETAIL_KEY(key) \
  ((uint64_t)__builtin_choose_expr(__builtin_classify_type(key) == 5, (uintptr_t)(key), (key)))

#define WEFT_DETAIL_ASSERT _Static_assert
#define WEFT_DETAIL_ARGUMENT_BYTES 16U

/* weft_pointer_N is the expression's own type if that is a pointer or an array (class 5); taking the type of
 * anything else could fail, as it does for a bit-field. gcc gives bit-fields integer types (class 1) that no
 * association names. Codes pass through array lengths, as clang refuses compound literals in an enumeration. */
#define WEFT_DETAIL_DEDUCE(index, offset, name, ...) \
  typedef __typeof__(__builtin_choose_expr(__builtin_classify_type((__VA_ARGS__)) == 5, (__VA_ARGS__), (void*)0)) \
      weft_pointer_##index; \
  __extension__ typedef char weft_range_##index[1 + \
      sizeof(*_Generic((__VA_ARGS__), struct weft_detail_argument(*)[]: (__VA_ARGS__), default: "")) / \
      WEFT_DETAIL_ARGUMENT_BYTES]; \
  __extension__ typedef char weft_code_##index[1 + WEFT_DETAIL_NUMBER_TYPE((__VA_ARGS__), _Generic((__VA_ARGS__), \
      long double: WEFT_DETAIL_FLOATING + 3, \
      char*: WEFT_DETAIL_SHAPE_TERMINATED_TEXT, const char*: WEFT_DETAIL_SHAPE_TERMINATED_TEXT, \
      struct weft_detail_argument(*)[]: sizeof(weft_range_##index) - 1, WEFT_DETAIL_TOO_WIDE \
      default: __builtin_classify_type((__VA_ARGS__)) == 1 ? WEFT_DETAIL_SIGNED + 3 \
             : __builtin_classify_type((__VA_ARGS__)) != 5 ? WEFT_DETAIL_UNSUPPORTED \
             : _Generic((weft_pointer_##index*)0, WEFT_DETAIL_NUMBERS(WEFT_DETAIL_AS_ARRAY) \
                        default: WEFT_DETAIL_POINTER_TYPE)))]; \
  enum { weft_type_##index = sizeof(weft_code_##index) - 1 }; \
  _Static_assert(weft_type_##index != WEFT_DETAIL_UNSUPPORTED, "the field " #name WEFT_DETAIL_UNSUPPORTED_TEXT);
#ifdef __SIZEOF_INT128__
#define WEFT_DETAIL_TOO_WIDE __int128: WEFT_DETAIL_UNSUPPORTED, unsigned __int128: WEFT_DETAIL_UNSUPPORTED,
#else
#define WEFT_DETAIL_TOO_WIDE
#endif

/* The size of an array, or 0 for anything else. A flexible array matches length 0 in gcc, and every length in
 * clang. */
#define WEFT_DETAIL_IS_TEXT_OF(index, length) \
  _Generic((weft_pointer_##index*)0, char(*)[length]: 1, const char(*)[length]: 1, default: 0)
#define WEFT_DETAIL_IS_BOUNDED(index) \
  ((weft_type_##index & WEFT_DETAIL_SHAPE_ARRAY) || (WEFT_DETAIL_IS_TEXT_OF(index, ) && !WEFT_DETAIL_IS_TEXT_OF(index, 0)))
#define WEFT_DETAIL_EXTENT(index) \
  (WEFT_DETAIL_IS_BOUNDED(index) ? sizeof(*__builtin_choose_expr(WEFT_DETAIL_IS_BOUNDED(index), (weft_pointer_##index*)0, "")) : 0)

#define WEFT_DETAIL_SET(index, ...) \
  __builtin_choose_expr(weft_type_##index == WEFT_DETAIL_UNSUPPORTED, weft_detail_set_unsupported, \
  __builtin_choose_expr(sizeof(weft_range_##index) > 1, weft_detail_set_range, \
  __builtin_choose_expr(weft_type_##index >= WEFT_DETAIL_SHAPE_ARRAY, weft_detail_set_array, \
  __builtin_choose_expr(weft_type_##index == WEFT_DETAIL_SHAPE_TERMINATED_TEXT, weft_detail_set_text, \
  __builtin_choose_expr(weft_type_##index > WEFT_DETAIL_OPAQUE, weft_detail_set_pointer, \
  __builtin_choose_expr(weft_type_##index >> 2 == 1, weft_detail_set_signed, \
  _Generic((__VA_ARGS__), float: weft_detail_set_float, double: weft_detail_set_double, \
           long double: weft_detail_set_long_double, default: weft_detail_set_unsigned))))))) \
  (&weft_arguments[index], WEFT_DETAIL_EXTENT(index), (__VA_ARGS__))
/* clang-format on */

struct weft_detail_scope {
  struct weft_detail_site* site;
  const uint64_t* token;
};

WEFT_DETAIL_INLINE void weft_detail_leave(const struct weft_detail_scope* scope) {
  if (__builtin_expect(*(const volatile uint64_t*)&scope->site->enable_word == 0, 1)) return;
  {
    struct weft_detail_argument token;
    token.value = *scope->token;
    weft_detail_emit_1(scope->site, &token);
  }
  __asm__ __volatile__(""); /* A tail call would leave the span's function out of its stack. */
}

/* gcc lets a jump pass a variable with a cleanup, which then runs on garbage; it lets none pass a type whose
 * size is not constant. */
#ifdef __clang__
#define WEFT_DETAIL_NO_JUMPS(name)
#else
WEFT_DETAIL_INLINE size_t weft_detail_one(void) { return 1; }
/* clang-format off */
#define WEFT_DETAIL_NO_JUMPS(name) \
  _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wvla\"") \
  typedef char name[weft_detail_one()] __attribute__((unused)); \
  _Pragma("GCC diagnostic pop")
/* clang-format on */
#endif

#define WEFT_DETAIL_SCOPE_GUARD(variable)                                  \
  WEFT_DETAIL_NO_JUMPS(WEFT_DETAIL_JOIN(variable, _cannot_be_jumped_past)) \
  struct weft_detail_scope variable __attribute__((cleanup(weft_detail_leave)))

#endif
