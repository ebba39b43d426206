#pragma once

// A function's parameters and results: their types, and where the parameters are when it starts.

#include <cstdint>
#include <string>
#include <vector>

namespace weft::symbols {

struct Location {
  enum class Kind : uint8_t {
    none,
    in_register,  ///< From byte `number` of the register `base`.
    in_memory,    ///< At `base` + `number`.
    constant,     ///< The value is `number`.
    address,      ///< The value is where the file's address `number` has been loaded.
  };
  /// A special base for DWARF's CFA: the stack pointer as it was before the call.
  static constexpr uint8_t frame_address = 255;

  Kind kind = Kind::none;
  uint8_t base = 0;  ///< A DWARF register number.
  int64_t number = 0;
  /// The first instruction at which DWARF says that the location is valid. With 0, it is valid once the
  /// prologue has stored the value.
  uint64_t since_address = 0;

  bool operator==(const Location&) const = default;
};

struct Parameter {
  enum class Kind : uint8_t {
    signed_integer,
    unsigned_integer,
    boolean,
    pointer,
    text,          ///< A pointer to const char.
    counted_text,  ///< Its members are a pointer and a length.
    floating,
    structure,
    other,  ///< An array, a union, a large structure or the like.
  };

  std::string name;
  Kind kind = Kind::other;
  uint32_t size = 8;    ///< In bytes.
  uint32_t offset = 0;  ///< Of a member in its structure, in bytes.
  Location location;    ///< If it has no members.
  std::vector<Parameter> members;

  bool has_members() const { return kind == Kind::structure || kind == Kind::counted_text; }
};

struct Signature {
  /// Whether the optimiser has changed the signature, as it may when it knows all of a function's callers.
  enum class Change : uint8_t {
    none,
    parameters_or_result,  ///< The compiler says that it has changed how this one is called.
    unreported,            ///< The compiler is too old to say either way.
  };

  std::vector<Parameter> parameters;
  std::vector<Parameter> results;  ///< Only Go's functions have several.
  Change change = Change::none;
  /// Whether the compiler records a parameter's value on entry even if the function assigns to it before its
  /// first instruction. gcc's location views do, except after link-time optimisation.
  bool has_entry_views = false;
  /// Whether LLVM compiled it. LLVM describes only the result of such an assignment.
  bool is_from_llvm = false;
  /// Whether DWARF describes its calls, as clang does only when it optimises.
  bool is_optimised = false;
  /// Whether DWARF names a calling convention other than the platform's, such as ms_abi.
  bool has_other_convention = false;
  uint64_t prologue_end = 0;  ///< The first instruction after the prologue, or 0.
};

}  // namespace weft::symbols
