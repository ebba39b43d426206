// The profile of a trace with --times. The clock was read at calls and returns, so the time between two of
// those goes to the function that the second is in.

#include "analysis/instructions/call_counter.hpp"
#include "reader/batch_hook.hpp"

namespace weft::analysis {
namespace {

class TimedProfiler {
 public:
  TimedProfiler(replay::Log& log, CallObserver* observer)
      : log_(log), code_(log.code()), observer_(observer), counter_(code_, profile_, observer) {
    profile_.is_timed = true;
    places_.reserve(code_.blocks.size());
    for (const replay::Block& block : code_.blocks)
      places_.push_back(counter_.place_at(block.address, block.function));
  }

  void add(const TracedCall& call) {
    ++profile_.traced_calls;
    replay::Cursor cursor(log_, call);
    bool has_next = cursor.next(), was_called = false;
    // What --last has dropped took time too, but in no known function.
    profile_.net_ns = call.dropped_instructions != 0 ? cursor.net_ns() : 0;
    if (observer_ != nullptr) observer_->pass_time(profile_, call, call.begin_ns);
    for (uint64_t count = 0; has_next; has_next = cursor.next()) {
      if (++count % 65'536 == 0) reader::BatchHook::call();
      if (!cursor.is_block()) {
        if (counter_.follow_marker(cursor, was_called)) was_called = false;
        counter_.leave_below(cursor.depth());
        // Time after a call is the callee's, whose first block is still to come.
        if (!was_called) advance_to(cursor.net_ns());
        continue;
      }
      const replay::Block& block = *cursor.block();
      const auto id = static_cast<replay::BlockId>(&block - code_.blocks.data());
      counter_.move_to(places_[id], cursor.depth(), was_called);
      counter_.latest_block = id;
      profile_.instructions += block.lengths.size();
      advance_to(cursor.net_ns());
      was_called = block.ending == replay::Ending::call;
      if (cursor.depth() == 0 && block.ending == replay::Ending::return_) counter_.leave_all();
    }
    advance_to(call.net_ns);
    if (observer_ != nullptr) observer_->pass_time(profile_, call, call.end_ns);
    counter_.leave_all();
  }

  InstructionProfile finish() {
    add_up_totals(profile_);
    return std::move(profile_);
  }

 private:
  void advance_to(int64_t net_ns) {
    if (net_ns > profile_.net_ns) profile_.weight += net_ns - std::exchange(profile_.net_ns, net_ns);
  }

  replay::Log& log_;
  const replay::Code& code_;
  CallObserver* observer_;
  InstructionProfile profile_;
  CallCounter counter_;
  std::vector<CallCounter::Place> places_;  ///< By block.
};

}  // namespace

InstructionProfile profile_times(replay::Log& log, std::span<const TracedCall* const> calls,
                                 CallObserver* observer) {
  TimedProfiler profiler(log, observer);
  for (const TracedCall* call : calls) profiler.add(*call);
  return profiler.finish();
}

}  // namespace weft::analysis
