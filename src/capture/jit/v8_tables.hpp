#pragma once

// Decodes the tables in which V8 says where in the source its code is.

#include <cstdint>
#include <string_view>
#include <vector>

namespace weft::capture {

/// Offsets in some code, in order, each with a value.
using V8Table = std::vector<std::pair<int64_t, uint64_t>>;

// V8's SourcePosition has a flag, then 30 bits for the place in the script and 16 for the inlined call. Both
// count from -1, which is none. So 0 says nothing.

inline int64_t script_position(uint64_t position) {
  return (position & 1) == 0 ? static_cast<int64_t>(position >> 1 & 0x3fff'ffff) - 1 : -1;
}
inline int64_t inlined_call(uint64_t position) { return static_cast<int64_t>(position >> 31 & 0xffff) - 1; }

/// The value of the last entry at or before an offset; 0 for none.
uint64_t value_in_force(const V8Table& table, int64_t offset);

/// The SourcePositions of bytecode, or of TurboFan's code. From V8 14, each step has two flags below it.
V8Table read_positions(std::string_view bytes, bool has_flags);

/// For Sparkplug's code: where each bytecode's instructions begin, with that bytecode's offset plus 1.
/// `sizes` is V8's kBytecodeSizes. Empty unless the table fits the bytecode.
V8Table read_baseline_offsets(std::string_view bytes, std::string_view bytecode, std::string_view sizes);

/// Optimised code ends with an exit for each place at which it can be deoptimised, and its relocations have
/// their SourcePositions. The offsets count from the first exit.
V8Table read_exit_positions(std::string_view relocations);

/// Maglev's safepoints, which follow its instructions.
struct MaglevSafepoints {
  static constexpr size_t header_bytes = 16;

  explicit MaglevSafepoints(std::string_view header);
  /// Of the entries after the header.
  size_t bytes() const { return count * entry_bytes; }
  /// The return address of each call that has one of these exits, with that exit's SourcePosition. The first
  /// exit is at `exits_offset`.
  V8Table positions(std::string_view entries, const V8Table& exits, int64_t exits_offset) const;

  size_t count = 0, offset_bytes = 0, index_bytes = 0, entry_bytes = 0;
};

}  // namespace weft::capture
