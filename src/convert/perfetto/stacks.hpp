#pragma once

#include "analysis/stack_table.hpp"
#include "convert/perfetto/sequence.hpp"

namespace weft::convert::perfetto {

/// Interns events' stacks, with the kernel's frames inside the program's.
class Stacks {
 public:
  Stacks(Sequence& sequence, Symbolizer& symbolizer) : sequence_(sequence), symbolizer_(symbolizer) {}

  /// 0 for an event that has none.
  uint64_t intern(const Event& event);

 private:
  uint64_t intern(const weft::Frame& frame);

  Sequence& sequence_;
  Symbolizer& symbolizer_;
  analysis::RawStack raw_;
  std::optional<analysis::StackTable> table_;
  std::vector<uint64_t> ids_;  ///< By StackId.
};

}  // namespace weft::convert::perfetto
