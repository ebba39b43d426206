#pragma once

// What the threads of one process ran, and those of the processes that it was forked from, for walking
// backwards.
//
// Only the few path frames in which something is found are spelt out, as windows. The others are passed over
// after a quick look, so neither time nor memory depends much on the history's length.

#include <array>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <set>

#include "analysis/crashes/forks.hpp"
#include "analysis/crashes/window.hpp"
#include "analysis/instructions/x86/data_flow.hpp"

namespace weft::analysis::crashes {

/// The moment just before an instruction, or before a step that has none. Only points of one thread are in
/// order.
struct Point {
  uint32_t thread = 0;  ///< An index into History::threads().
  uint32_t frame = 0;
  uint32_t step = 0;
  uint8_t position = 0;  ///< In the step's block.

  auto operator<=>(const Point&) const = default;
};

/// The readings of the clock on either side of a point.
struct TimeBounds {
  int64_t begin_ns = INT64_MAX, end_ns = INT64_MAX;
};

/// One function on a point's stack.
struct Level {
  uint64_t address = 0;  ///< 0 if it is not known.
  replay::FunctionId function = 0;
  replay::FunctionId entry = 0;  ///< The one that was called, which differs after a tail call.
  uint64_t hash = 0;             ///< Of its callers.
  bool is_return_address = false;
  /// The blocks that ended in the latest tail calls on the way from `entry`, the latest first.
  std::array<const replay::Block*, 3> jumps = {};

  /// An address inside the instruction that is running, or that made the call.
  uint64_t instruction() const { return address - (is_return_address ? 1 : 0); }
};

/// The bytes of a store that lie in a range that was asked about.
struct FoundStore {
  Point point;
  Window::Access access;
  uint64_t address = 0;
  uint8_t size = 0;  ///< No more than the first eight are given.
  std::optional<uint64_t> value;
};

class History {
 public:
  /// The threads are the traced calls that shared their memory with `member`, then those that shared it with
  /// its parent, and so on. The log must outlive this.
  History(replay::Log& log, const TracedCall& member);

  replay::Log& log() const { return log_; }
  const replay::Code& code() const { return code_; }
  /// Those without instructions are left out.
  std::span<const TracedCall* const> threads() const { return threads_; }
  const TracedCall& call_of(Point point) const { return *threads_[point.thread]; }
  /// 0 for the threads of the member's own process, 1 for its parent's, and so on.
  uint32_t generation_of(uint32_t thread) const { return generations_[thread]; }
  /// The system call that made that generation's process. Empty if it is not known.
  std::optional<Point> fork_of(uint32_t generation);
  /// Whether what that instruction did to memory is certain to have reached the member's process.
  bool is_inherited(uint32_t thread, uint64_t index) const;
  /// `call` must be among the threads.
  Point end_of(const TracedCall& call);
  /// The point before the instruction with that index, which the thread must have.
  Point point_at(uint32_t thread, uint64_t index);

  std::shared_ptr<const Window> window_of(Point point);
  Window::Step step_at(Point point) { return window_of(point)->steps[point.step]; }
  uint64_t index_of(Point point);
  /// It has no bytes where the step is not a block.
  x86::Instruction instruction_at(Point point);
  std::vector<Window::Access> accesses_at(Point point);
  /// Innermost first. Empty for a point that has no place.
  std::vector<Level> levels_at(Point point, size_t limit);
  TimeBounds time_of(Point point);
  /// Whether that is certain.
  bool is_before(Point first, Point second);
  x86::RegisterSet written_by(const replay::Block& block, size_t position);
  /// By all of its instructions.
  x86::RegisterSet written_by(const replay::Block& block) { return written_by(block, block.lengths.size()); }

  using StepTest = std::function<bool(Window::Step::Kind, const replay::Block*, uint32_t depth)>;
  /// The latest step before the point's that passes the test: at its last instruction, if it has any.
  std::optional<Point> find_step(Point before, const StepTest& is_wanted);
  /// The instruction that the thread ran last.
  std::optional<Point> previous_instruction(Point point);
  /// The instruction that called the function that is `level` levels out from the point.
  std::optional<Point> find_call(Point point, size_t level);
  /// Where the call of the point's own function stored its return address.
  std::optional<uint64_t> find_return_slot(Point point);

  /// Calls `visit` for a thread's stores to a range, the latest first, until it returns false. It starts
  /// before `before`, and may skip the stores that are certain to lie outside `times`.
  void visit_stores(Point before, uint64_t address, uint64_t size, TimeBounds times,
                    const std::function<bool(const FoundStore&)>& visit);
  /// A point after all that the thread did, which opens no window. It is only for visit_stores().
  Point beyond(uint32_t thread) const;

 private:
  using FrameKey = std::pair<uint32_t, uint32_t>;

  std::shared_ptr<Window> open_window(FrameKey key) const;
  bool may_write(Point frame, uint64_t address, uint64_t size);
  int64_t first_reading_after(Point point);

  replay::Log& log_;
  const replay::Code& code_;
  std::vector<const TracedCall*> threads_;
  std::vector<uint32_t> generations_;                                ///< By thread.
  std::vector<Fork> forks_;                                          ///< By generation.
  std::list<std::pair<FrameKey, std::shared_ptr<Window>>> windows_;  ///< The latest used first.
  std::shared_ptr<Window> spare_window_;
  /// By block: what each instruction writes, and then what all do. Empty until it is needed.
  std::vector<std::vector<x86::RegisterSet>> written_;
  std::map<std::tuple<FrameKey, uint64_t, uint64_t>, bool> writes_;
  std::map<FrameKey, int64_t> readings_after_;
};

}  // namespace weft::analysis::crashes
