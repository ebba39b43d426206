#pragma once

// The ids of stacks and frames are hashes of their names and places. So every scan gives a stack the same id,
// whatever else it reads, and so do scans of other processes and machines that run the same code.

#include <optional>

#include "analysis/stack_table.hpp"
#include "tables/table.hpp"

namespace weft::tables {

enum class Side : uint8_t { user, kernel };

/// The address in its file if that is known, and otherwise in memory.
uint64_t lasting_address(const auto& frame) {
  return frame.module_address != 0 ? frame.module_address : frame.address;
}

/// Never negative.
int64_t frame_id(const Frame& frame);
/// Absent for no frames.
Value stack_id(std::span<const Frame> frames);

/// Names each distinct stack only once, within a bound on memory.
class StackIds {
 public:
  explicit StackIds(Symbolizer& symbolizer) : symbolizer_(symbolizer), table_(symbolizer) {}

  /// Numbers a stack. Earlier numbers, and the table's views, may expire.
  StackId add(const analysis::RawStack* stack);
  StackId add(const Event& event);
  analysis::StackTable& table() { return *table_; }
  std::span<const Frame> frames(StackId number, Side side);
  Value id(StackId number, Side side);

 private:
  Symbolizer& symbolizer_;
  std::optional<analysis::StackTable> table_;
  std::vector<std::optional<Value>> ids_;  ///< Two for each number.
  analysis::RawStack raw_;
};

}  // namespace weft::tables
