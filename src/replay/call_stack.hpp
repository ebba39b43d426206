#pragma once

#include <map>
#include <optional>

#include "replay/log_writer.hpp"

namespace weft::replay {

/// Follows a thread's calls from the addresses that it goes to, through what breaks the pairing of calls and
/// returns: longjmp, exceptions, signal handlers and coroutines.
class CallStack {
 public:
  /// The operands of a `stack` marker; empty if a replay arrives at the same depth by itself.
  using Correction = std::vector<uint32_t>;

  /// Notes a run's calls. What its departure means is settled by the next arrival.
  void follow(const RunEffect& effect, const CallSite* calls) {
    for (uint32_t index = 0; index < effect.call_count; ++index) push(calls[index]);
    departure_ = effect.departure;
  }

  /// Settles the last departure if it is an ordinary one. If not, arrive() must.
  bool arrives_plainly(uint64_t address) {
    if (departure_ == RunEffect::nothing) return true;
    if (departure_ != RunEffect::returns || sites_.empty() || sites_.back().return_address != address ||
        sites_.back().is_signal) {
      return false;
    }
    sites_.pop_back();
    departure_ = RunEffect::nothing;
    return true;
  }
  Correction arrive(uint64_t address, FunctionId function);

  void enter_handler(uint64_t address, FunctionId function) { push({address, function, true}); }
  /// `address` is where the thread goes on, and `top_of_stack` the word at its stack pointer.
  Correction leave_handler(uint64_t address, uint64_t top_of_stack);
  /// Instructions ran unseen.
  void skip() { departure_ = RunEffect::skips; }
  /// The same, and they ended as a longjmp does.
  void skip_to_caller() { departure_ = RunEffect::switches_by_jump; }

  /// As a replay has it, which takes every return for an ordinary one.
  uint32_t depth() const;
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
  void park();

  Sites sites_;
  RunEffect::Departure departure_ = RunEffect::nothing;
  /// The stacks of suspended coroutines, by where they will go on. Equal ones resume in turn.
  std::multimap<uint64_t, Sites> parked_;
  size_t parked_sites_ = 0;
};

}  // namespace weft::replay
