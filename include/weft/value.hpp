#pragma once

// The values that events carry, and their types. They mean the same for every trace format.

#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <weft/export.h>

namespace weft {

enum class Kind : uint8_t {
  none,  ///< An absent value: an optional field that is off, or a field past the end of a short record.
  boolean,
  unsigned_integer,  ///< Enumerations and bit maps are integers whose type has labels.
  signed_integer,
  real,
  string,
  array,  ///< A blob is an array of 8-bit integers.
  structure,
  variant,  ///< One of several named options.
};

struct Type;
using TypePointer = std::shared_ptr<const Type>;

/// A member of a structure, or an option of a variant.
struct Member {
  std::string name;
  TypePointer type;
};

/// Names the values from `low` to `high`, both included. For a signed type these are two's complement,
/// and for a bit map they are bit numbers. Several labels can have one name.
struct Label {
  std::string name;
  uint64_t low = 0;
  uint64_t high = 0;
};

struct Type {
  Kind kind = Kind::none;
  uint8_t bits = 0;                ///< A number's width, at most 64.
  uint8_t base = 10;               ///< How an integer is best shown: 2, 8, 10 or 16.
  bool swapped = false;            ///< Whether the trace stores a number in the other byte order.
  bool is_bit_map = false;         ///< Whether the labels name bits rather than values.
  bool is_optional = false;        ///< Whether a value may be Kind::none instead.
  std::optional<uint64_t> length;  ///< An array's, if it is always the same.
  TypePointer element;             ///< An array's.
  std::vector<Member> members;
  std::vector<Label> labels;
};

/// A view of one value. What it points to expires with the event that it came from.
class WEFT_API Value {
 public:
  Value() = default;

  /// `bits` holds a number: sign-extended if it is signed, and a double's bits if it is real.
  static Value number(Kind kind, uint64_t bits, const Type* type = nullptr) { return {kind, type, bits, 0}; }
  static Value string(std::string_view text, const Type* type = nullptr) {
    return {Kind::string, type, address(text.data()), text.size()};
  }
  /// An array of numbers of `type->element` that lie side by side, each of 8, 16, 32 or 64 bits.
  static Value packed_array(const Type* type, const std::byte* first, size_t count) {
    return {Kind::array, type, address(first), count, true};
  }
  /// An array or a structure.
  static Value compound(const Type* type, const Value* first, size_t count) {
    return {type->kind, type, address(first), count};
  }
  static Value variant(const Type* type, size_t option, const Value* selected) {
    return {Kind::variant, type, address(selected), option};
  }

  Kind kind() const { return static_cast<Kind>(shape_ & 0xff); }
  /// Null for an absent value, and for one that was made without a type. It lives as long as the reader.
  const Type* type() const { return type_; }
  bool has_value() const { return kind() != Kind::none; }
  bool is_integer() const { return kind() >= Kind::boolean && kind() <= Kind::signed_integer; }

  /// The value as an arithmetic type, converted as by static_cast, or as a string or string_view. A variant
  /// gives its selected value. Throws Error for any other pairing, a real as an integer included.
  template <class Wanted>
  Wanted as() const {
    if constexpr (std::is_arithmetic_v<Wanted> || std::is_enum_v<Wanted>) {
      if (kind() == Kind::signed_integer) return static_cast<Wanted>(static_cast<int64_t>(word_));
      if (is_integer()) return static_cast<Wanted>(word_);
      if constexpr (std::is_floating_point_v<Wanted>) {
        if (kind() == Kind::real) return static_cast<Wanted>(std::bit_cast<double>(word_));
      }
      const char* const wanted = std::is_floating_point_v<Wanted> ? "a number" : "an integer";
      return selected_or_refuse(kind(), word_, wanted).template as<Wanted>();
    } else {
      if (kind() == Kind::string) return Wanted(text());
      return selected_or_refuse(kind(), word_, "a string").as<Wanted>();
    }
  }

  // These do not check the kind.
  uint64_t bits() const { return word_; }
  /// The bytes as the trace has them, normally UTF-8 but not validated. No NUL need follow.
  std::string_view text() const { return {reinterpret_cast<const char*>(word_), count()}; }
  /// A variant's index in type()->members.
  size_t option() const { return count(); }
  const Value& selected() const { return *reinterpret_cast<const Value*>(word_); }

  /// The number of an array's elements or a structure's members; 0 for other kinds.
  size_t size() const { return kind() == Kind::array || kind() == Kind::structure ? count() : 0; }
  /// An element or member; absent if there is none.
  Value operator[](size_t index) const {
    if (index >= size()) return {};
    return is_packed() ? packed_element(index) : reinterpret_cast<const Value*>(word_)[index];
  }
  Value member(std::string_view name) const;
  /// An array's elements as the trace stores them, if they lie side by side; otherwise null.
  const std::byte* packed_data() const {
    return is_packed() ? reinterpret_cast<const std::byte*>(word_) : nullptr;
  }

  /// Whether a label of the value's type applies to it.
  bool has(const Label& label) const;

 private:
  static constexpr uint64_t packed_flag = 0x100;

  Value(Kind kind, const Type* type, uint64_t word, uint64_t count, bool packed = false)
      : type_(type),
        word_(word),
        shape_(static_cast<uint64_t>(kind) | (packed ? packed_flag : 0) | count << 32) {}
  static uint64_t address(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }
  size_t count() const { return shape_ >> 32; }
  bool is_packed() const { return (shape_ & packed_flag) != 0; }
  Value packed_element(size_t index) const;
  static const Value& selected_or_refuse(Kind kind, uint64_t word, const char* wanted);

  const Type* type_ = nullptr;
  uint64_t word_ = 0;
  /// Kind, flag and count in one word: a value that was stored in smaller pieces stalls the load that copies
  /// it.
  uint64_t shape_ = 0;
};

}  // namespace weft
