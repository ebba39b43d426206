#include "analysis/explain/breakdown.hpp"

#include <utility>

namespace weft::analysis {
namespace {

constexpr unsigned longest_chain = 64;
// Beyond these, an interval gets a part of its own only if it is a hundredth of the span.
constexpr size_t most_tallies = 2048;
constexpr size_t most_tallies_of_level = 128;
constexpr size_t most_interruptions = 4096;
/// A thread that runs for longer than this after a signal has done more than handle it.
constexpr int64_t longest_handler_ns = 1'000'000;

int64_t length_ns(const PastInterval& interval) { return interval.end_ns - interval.begin_ns; }

bool is_same_part(const PastInterval& left, const PastInterval& right) {
  if (left.state != right.state || left.has_waker != right.has_waker || left.waker != right.waker)
    return false;
  return left.state != State::blocked ||
         (left.stack == right.stack && left.syscall == right.syscall && left.is_unborn == right.is_unborn &&
          left.interrupt == right.interrupt && left.is_interrupted == right.is_interrupted);
}

/// Whether two waits are in the same call of the user's own code. libc may try again from another place.
bool is_same_wait(const PastInterval& left, const PastInterval& right, StackTable& stacks) {
  if (left.futex.address != right.futex.address) return false;
  if (left.syscall != right.syscall || left.stack == right.stack) return left.syscall == right.syscall;
  const Frame* const one = own_frame(stacks.named(left.stack).user);
  const Frame* const other = own_frame(stacks.named(right.stack).user);
  return one != nullptr && other != nullptr && one->address == other->address;
}

}  // namespace

/// Whether the span's thread was working on it. One that is known to be suspendable needs proof of that.
bool Breakdown::is_inside(StackId stack) const {
  if (can_be_suspended_) return has_span_frame(around_->stacks.named(stack).user, function_);
  return !keeps_its_frame_ || !lacks_span_frame(around_->stacks.named(stack), function_);
}

void Breakdown::add(const PastInterval& interval) {
  if (interval.end_ns <= covered_ns_ || interval.begin_ns >= span_.end_ns) return;
  // A few samples miss the span's frame because they catch a signal handler or a change of stacks.
  const bool is_suspended = interval.state == State::running
                                ? outside_count_ > 1 && outside_count_ * 10 > inside_count_
                                : !is_inside(interval.stack);
  if (interval.state == State::running) inside_count_ = outside_count_ = 0;
  PastInterval within = interval;
  within.stack = around_->stacks.within_call(interval.stack, function_);
  if (!is_suspended) add(root_, within, covered_ns_, span_.end_ns, 0);
  // A tracepoint's clock can make a span overlap a wait next to it by a hair.
  was_suspended_ |= is_suspended && interval.begin_ns > span_.begin_ns && interval.end_ns < span_.end_ns;
  covered_ns_ = interval.end_ns;
}

void Breakdown::add(const PastSample& sample) {
  if (sample.end_ns < span_.begin_ns || sample.end_ns > span_.end_ns) return;
  const bool is_own = is_inside(sample.stack);
  if (sample.cpu_ns != 0) ++(is_own ? inside_count_ : outside_count_);
  if (is_own) root_.samples.add(sample);
}

std::vector<Part> Breakdown::finish() {
  count_interrupted(root_, 0);
  root_.samples.keep_within_call(function_, around_->stacks);
  return parts_of(root_, span_.duration_ns(), 0);
}

void Breakdown::add(Level& level, PastInterval interval, int64_t begin_ns, int64_t end_ns, unsigned depth) {
  const int64_t whole_begin_ns = std::exchange(interval.begin_ns, std::max(interval.begin_ns, begin_ns));
  interval.end_ns = std::min(interval.end_ns, end_ns);
  if (length_ns(interval) <= 0 || interval.state == State::unknown) return;
  interval.is_continued = std::exchange(level.latest_begin_ns, whole_begin_ns) == whole_begin_ns;
  if (interval.state == State::blocked) return add_wait(level, interval, depth);
  if (interval.state == State::running) {
    if (length_ns(interval) > longest_handler_ns) count_interrupted(level, depth);
    count(level, {interval}, Rivals::one_at_most);
    return;
  }
  around_->schedule.turns(interval.cpu, interval.begin_ns, interval.end_ns, [&](const CpuTurns::Turn& turn) {
    interval.begin_ns = turn.begin_ns;
    interval.end_ns = turn.end_ns;
    interval.has_waker = turn.holder != CpuTurns::idle && turn.holder != CpuTurns::nobody_known;
    interval.waker = interval.has_waker ? turn.holder : 0;
    const Rivals rivals = turn.is_shared                  ? Rivals::several
                          : turn.holder == CpuTurns::idle ? Rivals::none
                                                          : Rivals::one_at_most;
    Tally& tally = count(level, {interval}, rivals);
    if (turn.is_shared) return;
    // One that had the CPU was waiting for nobody, so the chain ends with it.
    follow(tally, interval, std::max(depth, longest_chain - 1));
  });
}

void Breakdown::add_wait(Level& level, const PastInterval& wait, unsigned depth) {
  std::vector<PastInterval>& earlier = level.interrupted;
  if (!earlier.empty() &&
      (earlier.size() == most_interruptions || !is_same_wait(earlier[0], wait, around_->stacks)))
    count_interrupted(level, depth);
  if (wait.is_interrupted) return earlier.push_back(wait);
  for (PastInterval& piece : earlier) {
    const PastInterval was = std::exchange(piece, wait);
    piece.begin_ns = was.begin_ns;
    piece.end_ns = was.end_ns;
    piece.is_continued = was.is_continued;
  }
  count_interrupted(level, depth);
  count_wait(level, wait, depth);
}

void Breakdown::count_interrupted(Level& level, unsigned depth) {
  for (const PastInterval& piece : level.interrupted) count_wait(level, piece, depth);
  level.interrupted.clear();
}

void Breakdown::count_wait(Level& level, const PastInterval& wait, unsigned depth) {
  holders_->divide(wait, [&](const HeldInterval& piece) {
    Tally& tally = count(level, piece, Rivals::one_at_most);
    if (piece.holders == Holders::one) follow(tally, piece.interval, depth);
  });
}

Breakdown::Tally& Breakdown::count(Level& level, HeldInterval piece, Rivals rivals) {
  const PastInterval& interval = piece.interval;
  const auto find = [&] {
    return std::ranges::find_if(level.tallies, [&](const Tally& tally) {
      return tally.rivals == rivals && tally.holders == piece.holders &&
             (rivals == Rivals::several || is_same_part(tally.longest, interval));
    });
  };
  auto tally = find();
  const bool is_full = tally_count_ >= most_tallies || level.tallies.size() >= most_tallies_of_level;
  if (tally == level.tallies.end() && is_full && length_ns(interval) < span_.duration_ns() / 100) {
    piece = {{.begin_ns = interval.begin_ns,
              .end_ns = interval.end_ns,
              .cpu = -1,
              .syscall = no_syscall,
              .waker_syscall = no_syscall,
              .state = interval.state}};
    tally = find();
  }
  if (tally == level.tallies.end()) {
    ++tally_count_;
    tally = level.tallies.insert(tally, {.longest = interval, .rivals = rivals, .holders = piece.holders});
  }
  if (length_ns(interval) >= length_ns(tally->longest)) {
    tally->longest = interval;
    tally->other = interval.has_waker ? around_->thread(interval.waker) : Thread();
    tally->queue_length = piece.queue_length;
    if (piece.queue_length != 0) tally->queued_behind = around_->thread(piece.queued_behind);
  }
  tally->ns += length_ns(interval);
  if (!interval.is_continued || tally->count == 0) ++tally->count;
  return *tally;
}

/// Adds what the other party did during one wait.
void Breakdown::follow(Tally& tally, const PastInterval& wait, unsigned depth) {
  if (!tally.longest.has_waker || !tally.other.is_recorded || depth >= longest_chain) return;
  Level& level = tally.meanwhile;
  level.samples.add(around_->samples.after(wait.waker, wait.begin_ns), wait.end_ns);
  int64_t covered_ns = wait.begin_ns;
  around_->for_each_interval(wait.waker, wait.begin_ns, wait.end_ns, [&](const PastInterval& interval) {
    add(level, interval, covered_ns, wait.end_ns, depth + 1);
    covered_ns = std::max(covered_ns, interval.end_ns);
  });
  count_interrupted(level, depth + 1);
}

Part Breakdown::part_of(const Tally& tally, const Level& level, unsigned depth) const {
  const PastInterval& longest = tally.longest;
  Part part = {
      .state = longest.state,
      .ns = tally.ns,
      .count = tally.count,
      .stack = longest.stack,
      .syscall = syscall_name(syscall_of_wait(longest.syscall, around_->stacks.named(longest.stack))),
      .other_stack = longest.waker_stack,
      .holders = tally.holders,
      .queue_length = tally.queue_length,
      .queued_behind = tally.queued_behind,
      .interrupt = longest.interrupt,
      .is_interrupted = longest.is_interrupted,
      .is_cpu_idle = tally.rivals == Rivals::none,
      .has_more_rivals = tally.rivals == Rivals::several};
  if (longest.has_waker) part.other = tally.other;
  if (part.other && part.other->is_recorded && !part.has_more_rivals && part.holders == Holders::one)
    part.meanwhile = parts_of(tally.meanwhile, tally.ns, depth + 1);
  if (part.state == State::running) {
    level.samples.describe(part, around_->stacks);
  } else if (part.state == State::runnable) {
    part.cpu = longest.cpu;
    part.cause = part.other || longest.is_preempted ? Cause::preempted : Cause::runnable;
    if (!part.meanwhile.empty()) part.other_stack = part.meanwhile[0].stack;
  } else {
    part.cause = longest.is_unborn ? Cause::unborn
                                   : cause_of_blocking(part, longest.is_uninterruptible,
                                                       longest.waker_syscall, around_->stacks);
  }
  return part;
}

std::vector<Part> Breakdown::parts_of(const Level& level, int64_t total_ns, unsigned depth) const {
  std::vector<Part> parts;
  int64_t unknown_ns = total_ns;
  // Another thread's trifles are left out, as every link of a chain would multiply them.
  const int64_t least_ns = depth == 0 ? 0 : std::max(total_ns / 100, span_.duration_ns() / 1000);
  for (const Tally& tally : level.tallies) {
    unknown_ns -= tally.ns;
    if (tally.ns >= least_ns) parts.push_back(part_of(tally, level, depth));
  }
  if (unknown_ns > least_ns) {
    Part& unknown = parts.emplace_back(Part{.cause = Cause::unknown, .ns = unknown_ns, .count = 1});
    // Without the scheduler's events, samples still say where some of the time went.
    if (level.tallies.empty()) unknown.functions = level.samples.functions(around_->stacks, unknown_ns);
  }
  std::ranges::sort(parts, [](const Part& left, const Part& right) {
    return std::tie(right.ns, left.state, left.stack) < std::tie(left.ns, right.state, right.stack);
  });
  return parts;
}

}  // namespace weft::analysis
