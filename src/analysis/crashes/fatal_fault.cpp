#include "analysis/crashes/fatal_fault.hpp"

#include <algorithm>

namespace weft::analysis::crashes {
namespace {

/// A sanitizer's handler prints its report and exits.
bool ends_in_fault_handler(replay::Log& log, const TracedCall& call) {
  if (call.end != TracedCall::End::exited) return false;
  std::optional<uint64_t> ip;
  for (replay::Cursor cursor(log, call);
       cursor.next_marker([](replay::RunId, uint32_t) { return replay::max_depth; });) {
    if (const std::optional<Fault> fault = cursor.fault(); fault && fault->code > 0) ip = fault->ip;
  }
  if (!ip) return false;
  replay::Callers callers;
  for (replay::Cursor cursor(log, call); cursor.next();) callers.follow(cursor);
  return std::ranges::any_of(callers.sites(), [&](const replay::CallSite& site) {
    return site.is_signal && site.return_address == ip;
  });
}

std::optional<FatalFault> find_fault_before(History& history, Point point) {
  const std::optional<Point> found =
      history.find_step(point, [](Window::Step::Kind kind, const replay::Block*, uint32_t) {
        return kind == Window::Step::Kind::fault;
      });
  if (!found) return std::nullopt;
  for (const auto& [step, fault] : history.window_of(*found)->faults) {
    if (step == found->step) return FatalFault{fault, *found};
  }
  return std::nullopt;
}

}  // namespace

const TracedCall* find_crashed_call(replay::Log& log, int64_t begin_ns, int64_t end_ns) {
  const TracedCall* first = nullptr;
  for (const TracedCall& call : log.calls()) {
    if (call.end_ns < begin_ns || call.end_ns > end_ns ||
        (first != nullptr && first->end_ns <= call.end_ns) || log.path_of(call).empty())
      continue;
    if (call.end == TracedCall::End::crashed || ends_in_fault_handler(log, call)) first = &call;
  }
  return first;
}

std::optional<FatalFault> find_fatal_fault(History& history, const TracedCall& call) {
  std::optional<FatalFault> last = find_fault_before(history, history.end_of(call));
  if (!last || !last->fault.is_fatal) return last;
  const std::vector<Level> levels = history.levels_at(last->point, SIZE_MAX);
  const auto was_interrupted = [](const Level& level) { return !level.is_return_address; };
  if (last->fault.code <= 0 || std::ranges::count_if(levels, was_interrupted) > 1) {
    const std::optional<FatalFault> earlier = find_fault_before(history, last->point);
    if (earlier && earlier->fault.code > 0 && std::ranges::any_of(levels, [&](const Level& level) {
          return was_interrupted(level) && level.address == earlier->fault.ip;
        }))
      return earlier;
  }
  // The faulting instruction is in the log, before the marker.
  if (!last->fault.bytes.empty())
    last->point = history.previous_instruction(last->point).value_or(last->point);
  return last;
}

}  // namespace weft::analysis::crashes
