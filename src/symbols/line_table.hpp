#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

namespace weft::symbols {

/// One unit's line table, without the code that the linker discarded.
///
/// The linker leaves such code's rows in place and moves their start to address 0 or -1, from where they run
/// over real code. libdw sorts all rows into one list, in which the two kinds cannot be told apart.
class LineTable {
 public:
  struct Row {
    uint64_t address = 0;
    uint32_t file = 1;  ///< As libdw numbers the unit's files.
    uint32_t line = 1;
    bool is_prologue_end = false;
  };

  /// `bytes` is .debug_line from the unit's offset on. What is damaged is left out.
  LineTable(std::string_view bytes, const std::function<bool(uint64_t)>& is_code);

  /// The row for the instruction at `address`; null if there is none.
  const Row* at(uint64_t address) const;
  /// The rows from `begin` up to `end`, or up to the end of their sequence if that comes first.
  std::span<const Row> between(uint64_t begin, uint64_t end) const;
  /// Whether a function with this range is one that the linker discarded. gold gives those their offsets in
  /// their sections, which can be real addresses too.
  bool is_discarded(uint64_t begin, uint64_t end) const;

 private:
  /// The rows of one contiguous run of code.
  struct Sequence {
    uint64_t begin;
    uint64_t end;
    std::vector<Row> rows;
  };

  const Sequence* sequence_at(uint64_t address) const;

  std::vector<Sequence> sequences_;  ///< By address.
  uint64_t discarded_end_ = 0;
};

}  // namespace weft::symbols
