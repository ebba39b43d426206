#pragma once

#include <optional>

#include "capture/jit/jit_runtime.hpp"

namespace weft::capture {

/// The offsets of fields and the numbers of types in one version of V8. Most come from the constants that
/// Node exports for debuggers (v8dbg_*).
struct V8Layout {
  /// Nothing for a version that weft does not know, or one with compressed pointers.
  static std::optional<V8Layout> read(ProcessMemory& memory, const RuntimeSymbols& symbols);

  struct {
    uint16_t shared, script, scope_info, bytecode, code, instruction_stream, weak_array;
  } type;
  uint64_t function_shared, shared_data, shared_name, shared_script;
  uint64_t script_name, script_source;
  uint64_t bytecode_header, bytecode_positions;
  uint64_t code_data, code_positions;
  /// Up to V8 10, the instructions follow the Code, at this offset. Later, they follow an InstructionStream.
  uint64_t code_header;
  /// Where a Code has the size of its instructions; 0 before V8 13, whose safepoints weft does not read.
  uint64_t code_size;
  /// Up to V8 11 a Code has its relocations, and later its InstructionStream.
  bool are_relocations_in_code;
  uint64_t deopt_literals_index, deopt_shared_index, deopt_inlinings_index;
  /// Whether a ScopeInfo has its function's position before its variables, and not after them.
  bool has_early_position;
  int64_t frame_function, frame_bytecode, frame_bytecode_offset;
  bool has_position_flags;     ///< As for read_positions().
  std::string bytecode_sizes;  ///< Empty if the program's symbols have been stripped of them.
};

/// Reads V8's objects, each given by a tagged pointer. An object may have moved since that was taken, so
/// every read can give nonsense, and callers check the types.
class V8Heap {
 public:
  static constexpr uint16_t no_type = UINT16_MAX;

  explicit V8Heap(ProcessMemory& memory) : memory_(memory) {}

  ProcessMemory& memory() { return memory_; }

  static bool is_object(uint64_t word) { return word % 8 == 1; }
  static bool is_integer(uint64_t word) { return static_cast<uint32_t>(word) == 0; }
  static int32_t integer_of(uint64_t word) { return static_cast<int32_t>(word >> 32); }

  uint64_t field(uint64_t object, uint64_t offset) {
    return is_object(object) ? memory_.get(object - 1 + offset) : 0;
  }
  uint16_t type_of(uint64_t object);
  /// The type of the objects that have this map.
  uint16_t type_in_map(uint64_t map);
  /// The object if it has that type, or else the first of its first few fields that has; 0 for neither.
  uint64_t unwrap(uint64_t object, uint16_t type);

  uint64_t length_of(uint64_t array);
  /// Of an array of pointers; 0 outside it. A weak pointer is made strong.
  uint64_t element(uint64_t array, uint64_t index);
  /// The contents of an array of bytes, or with the size of its header, of bytecode.
  std::string bytes_of(uint64_t array, uint64_t header_bytes = 16);

  bool is_string(uint64_t object) { return type_of(object) < first_other_type; }
  /// Empty if it is no string, or has more than `max_length` characters.
  std::u16string characters_of(uint64_t string, size_t max_length);
  /// The same in UTF-8, for a name.
  std::string text_of(uint64_t string);

 private:
  static constexpr uint16_t first_other_type = 128;

  bool append(uint64_t string, uint64_t begin, uint64_t count, std::u16string& characters, int depth);

  ProcessMemory& memory_;
};

}  // namespace weft::capture
