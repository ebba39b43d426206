// The part of the diagnosis that is for a return or a call which went to the wrong code. That code can run on
// for a while, so the fault itself says nothing.

#include <algorithm>

#include "analysis/crashes/diagnosis.hpp"

namespace weft::analysis::crashes {
namespace {

constexpr int max_blocks_since_detour = 64;

/// Whether the return took its address from where the call had put one, and that had been changed.
bool has_changed_return_address(History& history, Point return_, uint64_t target) {
  const std::vector<Level> levels = history.levels_at(return_, 2);
  if (levels.size() < 2 || !levels[1].is_return_address || levels[1].address == target) return false;
  const std::vector<Window::Access> accesses = history.accesses_at(return_);
  if (accesses.empty() || accesses[0].address != history.find_return_slot(return_)) return false;
  // A retpoline changes its own return address, just before it returns.
  const LastStore last = find_last_store(history, {return_, accesses[0].address, accesses[0].size});
  return std::ranges::none_of(last.candidates, [&](const FoundStore& store) {
    return store.point.thread == return_.thread && store.point.frame == return_.frame &&
           store.point.step == return_.step;
  });
}

/// Whether the store changed only the low bytes of a pointer that was stored whole.
bool spoils_pointer(History& history, const Hop& hop) {
  constexpr uint64_t highest_byte = 5;
  if (hop.load.size != 8 || hop.store.address + hop.store.size > hop.load.address + highest_byte)
    return false;
  const LastStore rest = find_last_store(history, {hop.load.point, hop.load.address + highest_byte, 1});
  return rest.candidates.size() == 1 && rest.candidates[0].access.address <= hop.load.address;
}

}  // namespace

void follow_detour(Searcher& searcher, Diagnosis& diagnosis) {
  History& history = searcher.history;
  if (!history.call_of(diagnosis.point).has_memory) return;
  const auto take = [&](Point point, Crash::Subject subject, Trail trail) {
    diagnosis.detour = point;
    diagnosis.test.reset();
    diagnosis.subject = subject;
    diagnosis.trail = std::move(trail);
  };
  bool has_followed_call = false;
  std::optional<Point> point = diagnosis.point;
  for (int count = 0; count < max_blocks_since_detour; ++count) {
    const replay::Block* const target = history.step_at(*point).block;
    point =
        history.find_step(*point, [](Window::Step::Kind, const replay::Block*, uint32_t) { return true; });
    if (target == nullptr || !point || history.step_at(*point).kind != Window::Step::Kind::block) return;
    const x86::Use use = x86::use_of(history.instruction_at(*point));
    if (use.kind == x86::Use::Kind::return_ && has_changed_return_address(history, *point, target->address)) {
      take(*point, Crash::Subject::return_address, searcher.follow(*point, use.operand, Aim::bad_address));
    } else if (use.kind == x86::Use::Kind::jump &&
               history.step_at(*point).block->ending == replay::Ending::call &&
               target->address != history.code().function_of(*target).address &&
               !std::exchange(has_followed_call, true)) {
      Trail trail = searcher.follow(*point, use.operand, Aim::bad_address);
      if (std::ranges::any_of(trail.hops, [&](const Hop& hop) { return spoils_pointer(history, hop); }))
        take(*point, Crash::Subject::target, std::move(trail));
    }
  }
}

}  // namespace weft::analysis::crashes
