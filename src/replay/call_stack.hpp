#pragma once

#include <map>
#include <optional>

#include "replay/log_writer.hpp"

namespace weft::replay {

/// A shadow stack, built from the addresses that a thread executes. It also handles what breaks the pairing
/// of calls and returns: longjmp, exceptions, signal handlers and coroutines.
class CallStack {
 public:
  /// The operands of a `stack` marker, which corrects the reader's depth. Empty if the reader needs no
  /// correction.
  using Correction = std::vector<uint32_t>;

  /// Pushes the calls that a run makes, after arrive(). A return or stack switch at its end is applied only
  /// when the next address is known.
  void follow(const RunEffect& effect, const CallSite* calls) {
    for (uint32_t index = 0; index < effect.call_count; ++index) push(calls[effect.first_call + index]);
    pending_change_ = effect.stack_change;
  }
  /// Does arrive() and follow() for each of `runs`, and adds their instructions to `instructions`. It stops
  /// before one that needs a correction, and may stop sooner. Returns how many it took.
  size_t follow_ordinary(std::span<const RunId> runs, const LogWriter& log, uint64_t& instructions);

  /// Applies the pending return or stack switch, now that the thread is at `address`.
  Correction arrive(uint64_t address, FunctionId function);

  void enter_handler(uint64_t address, FunctionId function) { push({address, function, true}); }
  /// `address` is where the thread goes on, and `top_of_stack` the word at its stack pointer.
  Correction leave_handler(uint64_t address, uint64_t top_of_stack);
  /// Notes a gap of untraced instructions.
  void skip() { pending_change_ = RunEffect::skips; }
  /// Notes a gap that ends in a stack switch, as a longjmp does.
  void skip_to_caller() { pending_change_ = RunEffect::switches_by_jump; }

  /// The depth that a reader computes, which takes every return to pop one frame.
  uint32_t depth() const;
  std::span<const CallSite> callers() const { return {sites_.data(), depth()}; }
  std::optional<uint64_t> return_address() const {
    return sites_.empty() ? std::nullopt : std::optional(sites_.back().return_address);
  }

 private:
  using Sites = std::vector<CallSite>;

  void push(const CallSite& site) {
    if (sites_.size() < max_depth) sites_.push_back(site);
  }
  template <class Predicate>
  bool unwind_to(Predicate is_wanted);
  Correction switch_stacks(uint64_t address, FunctionId function, uint32_t replayed_depth);
  void suspend();

  Sites sites_;
  RunEffect::StackChange pending_change_ = RunEffect::nothing;
  /// The stacks of suspended coroutines, by the address at which they resume. Those with the same address are
  /// assumed to resume in order.
  std::multimap<uint64_t, Sites> suspended_;
  size_t suspended_sites_ = 0;
};

}  // namespace weft::replay
