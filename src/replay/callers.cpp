#include "replay/callers.hpp"

namespace weft::replay {

void Callers::follow_other(const Cursor& cursor) {
  const std::span<const uint32_t> operands = cursor.operands();
  const auto is = [&](Marker kind) { return !cursor.is_block() && cursor.marker() == kind; };
  if (is(Marker::callers)) {
    first_known_ = depth_ - operands.size() / 3;
    for (size_t index = 0; index < operands.size(); index += 3) {
      const uint32_t caller = operands[index + 2];
      put(first_known_ + index / 3,
          {wide_operand(&operands[index]), caller & ~marker_bit, caller >= marker_bit});
    }
  } else if (is(Marker::stack) && operands.size() > 1 && operands[1] != next_function) {
    // A coroutine resumes. The marker names its functions, but not where they made their calls.
    if (operands[0] < sites_.size()) {
      sites_[operands[0]] = {.caller = sites_[operands[0]].caller};
    } else {
      sites_.resize(first_known_ = operands[0] + 1);
    }
    for (size_t index = 1; index + 1 < operands.size() && operands[index] != next_function; ++index)
      put(operands[0] + index, {.caller = operands[index]});
  }
  if (depth_ > sites_.size()) sites_.resize(first_known_ = depth_);
  if (is(Marker::signal))
    put(depth_, {cursor.block()->address, cursor.code().function_of(*cursor.block()).whole, true});
}

}  // namespace weft::replay
