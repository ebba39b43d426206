#include "analysis/explain/breakdown.hpp"

#include <utility>

#include "analysis/runtime_work.hpp"

namespace weft::analysis {
namespace {

constexpr unsigned longest_chain = 64;
// Once there are this many parts, an interval gets a new one only if it lasts at least 1% of the span.
constexpr size_t max_parts = 2048;
constexpr size_t max_parts_of_level = 128;
constexpr size_t max_interruptions = 4096;
/// A thread that runs for longer than this after a signal has done more than handle it.
constexpr int64_t longest_handler_ns = 1'000'000;

int64_t length_ns(const PastInterval& interval) { return interval.end_ns - interval.begin_ns; }

bool is_same_part(const PastInterval& left, const PastInterval& right) {
  if (left.state != right.state || left.has_waker != right.has_waker || left.waker != right.waker ||
      left.quota != right.quota || left.is_for_gil != right.is_for_gil)
    return false;
  return left.state != State::blocked ||
         (left.stack == right.stack && left.syscall == right.syscall && left.is_unborn == right.is_unborn &&
          left.interrupt == right.interrupt && left.is_interrupted == right.is_interrupted);
}

/// For an interval that gets no part of its own, in a level that has `part_count`.
PastInterval without_detail(const PastInterval& interval, size_t part_count) {
  // Waits for the GIL have a part for each line and holder, and it is enough to give up the holders.
  const bool keeps_stack = interval.is_for_gil && part_count < 2 * max_parts_of_level;
  return {.begin_ns = interval.begin_ns,
          .end_ns = interval.end_ns,
          .stack = keeps_stack ? interval.stack : no_stack,
          .cpu = -1,
          .syscall = no_syscall,
          .waker_syscall = no_syscall,
          .state = interval.state,
          .quota = interval.quota,
          .is_for_gil = interval.is_for_gil};
}

/// Whether two waits are in the same call of the user's own code. libc may try again from another place.
bool is_same_wait(const PastInterval& left, const PastInterval& right, StackTable& stacks) {
  if (left.futex.address != right.futex.address) return false;
  if (left.syscall != right.syscall || left.stack == right.stack) return left.syscall == right.syscall;
  const Frame* const one = own_frame(stacks.named(left.stack).user);
  const Frame* const other = own_frame(stacks.named(right.stack).user);
  return one != nullptr && other != nullptr && one->address == other->address;
}

/// Whether a wait has no stack, and the trace says that it was uninterruptible and in no system call.
bool is_like_fault(const PastInterval& wait) {
  return wait.state == State::blocked && wait.is_uninterruptible && wait.stack == no_stack &&
         wait.is_outside_syscall;
}

}  // namespace

/// Whether a stack of the span's thread is inside the span. If the span can be suspended, the stack must
/// contain its frame. Otherwise the stack counts as inside unless it clearly lacks that frame.
bool Breakdown::is_inside(StackId stack) const {
  if (is_in_coroutine_) return has_coroutine_span_frame(recent_->stacks.named(stack).user);
  if (can_be_suspended_) return has_span_frame(recent_->stacks.named(stack).user, function_);
  return !keeps_its_frame_ || !lacks_span_frame(recent_->stacks.named(stack), function_);
}

void Breakdown::add(const PastInterval& interval) {
  auto window =
      std::ranges::upper_bound(windows_, std::max(interval.begin_ns, covered_ns_), {}, &TimeWindow::end_ns);
  if (interval.end_ns <= covered_ns_ || window == windows_.end()) return;
  // A borrowed stack may be that of a wait before the span.
  const StackId stack = interval.is_stack_borrowed && !is_inside(interval.stack) ? no_stack : interval.stack;
  // A few samples miss the span's frame because they catch a signal handler or a change of stacks.
  const bool is_suspended = interval.state == State::running
                                ? outside_count_ > 1 && outside_count_ * 10 > inside_count_
                                : !is_inside(stack);
  if (interval.state == State::running) inside_count_ = outside_count_ = 0;
  PastInterval within = interval;
  within.stack = recent_->stacks.within_call(stack, function_);
  for (; !is_suspended && window != windows_.end() && window->begin_ns < interval.end_ns; ++window)
    add(root_, within, std::max(covered_ns_, window->begin_ns), window->end_ns, 0);
  // A tracepoint's clock can make a span overlap a wait next to it slightly.
  was_suspended_ |= is_suspended && interval.begin_ns > begin_ns() && interval.end_ns < end_ns();
  covered_ns_ = interval.end_ns;
}

void Breakdown::add(const PastSample& sample) {
  const auto window = std::ranges::lower_bound(windows_, sample.end_ns, {}, &TimeWindow::end_ns);
  if (window == windows_.end() || sample.end_ns < window->begin_ns) return;
  const bool is_own = is_inside(sample.stack);
  if (sample.cpu_ns != 0) ++(is_own ? inside_count_ : outside_count_);
  if (is_own) root_.samples.add(sample);
}

std::vector<Part> Breakdown::finish() {
  count_interrupted(root_, 0);
  root_.samples.keep_within_call(function_, recent_->stacks);
  return parts_of(root_, total_ns_, 0);
}

void Breakdown::add(Level& level, PastInterval interval, int64_t begin_ns, int64_t end_ns, unsigned depth) {
  const int64_t whole_begin_ns = std::exchange(interval.begin_ns, std::max(interval.begin_ns, begin_ns));
  interval.end_ns = std::min(interval.end_ns, end_ns);
  if (length_ns(interval) <= 0 || interval.state == State::unknown) return;
  interval.is_continued = std::exchange(level.latest_begin_ns, whole_begin_ns) == whole_begin_ns;
  if (interval.state == State::blocked) return add_wait(level, interval, depth);
  if (interval.state == State::running) {
    if (length_ns(interval) > longest_handler_ns) count_interrupted(level, depth);
    count(level, {interval}, CpuUsers::one_at_most);
    return;
  }
  const bool is_preempted = interval.is_preempted;
  const auto add_turn = [&](const CpuTurns::Turn& turn, const Throttles::Piece* throttled) {
    interval.quota = throttled != nullptr ? throttled->quota : nullptr;
    interval.is_preempted = is_preempted && throttled == nullptr;
    interval.begin_ns = turn.begin_ns;
    interval.end_ns = turn.end_ns;
    interval.has_waker = turn.holder != CpuTurns::idle && turn.holder != CpuTurns::nobody_known;
    interval.waker = interval.has_waker ? turn.holder : 0;
    const CpuUsers cpu_users = turn.is_shared                  ? CpuUsers::several
                               : turn.holder == CpuTurns::idle ? CpuUsers::none
                                                               : CpuUsers::one_at_most;
    PartTotal& total = count(level, {interval}, cpu_users);
    if (turn.is_shared) return;
    // A thread that had the CPU was not waiting, so the chain of wakers ends with it.
    follow(total, interval, std::max(depth, longest_chain - 1));
  };
  const Schedule& schedule = recent_->schedule;
  schedule.turns_around(schedule.throttled_pieces(interval.tid, whole_begin_ns, interval.uncut_end_ns),
                        interval.cpu, interval.begin_ns, interval.end_ns, add_turn);
}

void Breakdown::add_wait(Level& level, const PastInterval& wait, unsigned depth) {
  std::vector<PastInterval>& earlier = level.interrupted;
  const auto is_idle = [&](const PastInterval& each) {
    return is_idle_carrier(recent_->stacks.named(each.stack).user);
  };
  const bool is_still_idle = !earlier.empty() && is_idle(wait) && is_idle(earlier.back());
  // A carrier is woken for anybody's work. If it is soon idle again, that waker explains nothing.
  if (is_still_idle) earlier.back().forget_waker();
  if (!earlier.empty() && (earlier.size() == max_interruptions ||
                           !(is_still_idle || is_same_wait(earlier[0], wait, recent_->stacks))))
    count_interrupted(level, depth);
  // A thread that waits for a Java monitor wakes now and then to look at it.
  const bool is_retried = wait.interrupt == Interrupt::timer &&
                          cause_of_runtime_wait(recent_->stacks.named(wait.stack).user) == Cause::lock;
  if (wait.is_interrupted || is_retried || is_idle(wait)) return earlier.push_back(wait);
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
    PartTotal& total = count(level, piece, CpuUsers::one_at_most);
    if (piece.holders == Holders::one) follow(total, piece.interval, depth);
  });
}

size_t Breakdown::Level::count_parts() const {
  size_t count = totals.size();
  for (const PartTotal& total : totals) count += total.meanwhile.count_parts();
  return count;
}

/// Takes the detail from the shortest blocked part, if that is shorter than `ns`. Otherwise brief waits in
/// many places, as when Python imports its modules, would keep out every later one. Returns whether it did.
bool Breakdown::make_room(Level& level, int64_t ns) {
  std::vector<PartTotal>& totals = level.totals;
  const size_t count = totals.size();
  const auto shortest = std::ranges::min_element(totals, {}, [&](const PartTotal& total) {
    const bool has_detail = total.longest.state == State::blocked &&
                            !is_same_part(total.longest, without_detail(total.longest, count));
    return has_detail ? total.ns : INT64_MAX;
  });
  if (shortest == totals.end() || shortest->ns >= ns || shortest->longest.state != State::blocked)
    return false;
  const PartTotal bare = {.longest = without_detail(shortest->longest, count),
                          .ns = shortest->ns,
                          .count = shortest->count,
                          .cpu_users = CpuUsers::one_at_most,
                          .holders = Holders::one};
  if (is_same_part(shortest->longest, bare.longest)) return false;
  part_count_ -= shortest->meanwhile.count_parts();
  totals.erase(shortest);
  const auto rest = std::ranges::find_if(totals, [&](const PartTotal& total) {
    return total.holders == Holders::one && total.variable.empty() &&
           is_same_part(total.longest, bare.longest);
  });
  if (rest == totals.end()) {
    totals.push_back(bare);
  } else {
    rest->ns += bare.ns;
    rest->count += bare.count;
    --part_count_;
  }
  return true;
}

Breakdown::PartTotal& Breakdown::count(Level& level, HeldInterval piece, CpuUsers cpu_users) {
  const PastInterval& interval = piece.interval;
  std::string_view variable = interval.futex.is_given && !interval.is_uninterruptible
                                  ? recent_->stacks.futex_variable(interval.stack, interval.futex.address)
                                  : std::string_view();
  const auto find = [&] {
    return std::ranges::find_if(level.totals, [&](const PartTotal& total) {
      return total.cpu_users == cpu_users && total.holders == piece.holders && total.variable == variable &&
             (cpu_users == CpuUsers::several || is_same_part(total.longest, interval));
    });
  };
  auto total = find();
  const bool is_full = part_count_ >= max_parts || level.totals.size() >= max_parts_of_level;
  const bool lacks_room = total == level.totals.end() && is_full && length_ns(interval) < total_ns_ / 100;
  if (lacks_room && make_room(level, length_ns(interval))) {
    total = level.totals.end();
  } else if (lacks_room) {
    piece = {without_detail(interval, level.totals.size())};
    variable = {};
    total = find();
  }
  if (total == level.totals.end()) {
    ++part_count_;
    total = level.totals.insert(
        total, {.longest = interval, .cpu_users = cpu_users, .holders = piece.holders, .variable = variable});
  }
  if (length_ns(interval) >= length_ns(total->longest)) {
    total->longest = interval;
    total->other = interval.has_waker ? recent_->thread(interval.waker) : Thread();
    total->queue_length = piece.queue_length;
    if (piece.queue_length != 0) total->queued_behind = recent_->thread(piece.queued_behind);
  }
  total->ns += length_ns(interval);
  if (!interval.is_continued || total->count == 0) ++total->count;
  return *total;
}

/// Adds what the waker, or the thread that had the CPU, did during one wait.
void Breakdown::follow(PartTotal& total, const PastInterval& wait, unsigned depth) {
  if (!total.longest.has_waker || !total.other.is_recorded || depth >= longest_chain) return;
  Level& level = total.meanwhile;
  level.samples.add(recent_->samples.after(wait.waker, wait.begin_ns), wait.end_ns);
  int64_t covered_ns = wait.begin_ns;
  recent_->for_each_interval(wait.waker, wait.begin_ns, wait.end_ns, [&](const PastInterval& interval) {
    add(level, interval, covered_ns, wait.end_ns, depth + 1);
    covered_ns = std::max(covered_ns, interval.end_ns);
  });
  count_interrupted(level, depth + 1);
}

Part Breakdown::part_of(const PartTotal& total, unsigned depth) const {
  const PastInterval& longest = total.longest;
  Part part = {
      .state = longest.state,
      .ns = total.ns,
      .count = total.count,
      .stack = longest.stack,
      .syscall = syscall_name(syscall_of_wait(longest.syscall, recent_->stacks.named(longest.stack))),
      .other_stack = longest.waker_stack,
      .holders = total.holders,
      .queue_length = total.queue_length,
      .queued_behind = total.queued_behind,
      .interrupt = longest.interrupt,
      .is_interrupted = longest.is_interrupted,
      .is_cpu_idle = total.cpu_users == CpuUsers::none,
      .is_cpu_shared = total.cpu_users == CpuUsers::several};
  if (longest.has_waker) part.other = total.other;
  if (part.other && part.other->is_recorded && !part.is_cpu_shared && part.holders == Holders::one)
    part.meanwhile = parts_of(total.meanwhile, total.ns, depth + 1);
  if (longest.quota != nullptr) {
    part.cause = Cause::throttled;
    part.quota = *longest.quota;
  } else if (part.state == State::runnable) {
    part.cpu = longest.cpu;
    part.cause = part.other || longest.is_preempted ? Cause::preempted : Cause::runnable;
    if (!part.meanwhile.empty()) part.other_stack = part.meanwhile[0].stack;
  } else if (part.state == State::blocked) {
    part.file = recent_->stacks.named(part.stack).file;
    part.variable = total.variable;
    part.peer = recent_->stacks.named(part.stack).peer;
    part.cause = longest.is_unborn    ? Cause::unborn
                 : longest.is_for_gil ? Cause::gil
                                      : cause_of_blocking(part, longest.is_uninterruptible,
                                                          longest.waker_syscall, recent_->stacks);
    if (!is_for_its_file(part, recent_->stacks)) part.file = part.peer = {};
    // The holder of Python's lock matters for what it ran, not for where it let go.
    if (part.cause == Cause::gil && !part.meanwhile.empty() && part.meanwhile[0].stack != no_stack)
      part.other_stack = part.meanwhile[0].stack;
    // A goroutine has ended the wait, and the thread that it happened to get had been idle.
    const auto is_between_goroutines = [&](StackId id) {
      return is_in_go_scheduler(recent_->stacks.named(id).user);
    };
    if (!part.meanwhile.empty() && is_between_goroutines(part.meanwhile[0].stack) &&
        !is_between_goroutines(part.stack) && !is_between_goroutines(part.other_stack))
      part.meanwhile.clear();
    if (part.cause == Cause::gc) part.variable = {};
    // How a collector's threads wait for each other explains nothing more.
    if (part.cause == Cause::gc && depth != 0) {
      part.other.reset();
      part.meanwhile.clear();
    }
  }
  return part;
}

bool Breakdown::has_wait_in_fault(const Level& level) const {
  return std::ranges::any_of(level.totals, [&](const PartTotal& total) {
    return total.longest.state == State::blocked && total.longest.is_outside_syscall &&
           is_in_page_fault(recent_->stacks.named(total.longest.stack).kernel);
  });
}

std::vector<Part> Breakdown::parts_of(const Level& level, int64_t total_ns, unsigned depth) const {
  std::vector<Part> parts;
  int64_t unknown_ns = total_ns;
  // Leave out other threads' short parts, or the number of parts would multiply with each waker in a chain.
  const int64_t least_ns = depth == 0 ? 0 : std::max(total_ns / 100, total_ns_ / 1000);
  for (const PartTotal& total : level.totals) {
    unknown_ns -= total.ns;
    if (total.ns < least_ns) continue;
    if (total.longest.state != State::running) {
      parts.push_back(part_of(total, depth));
      // Short waits for pages are only sampled, and each is in another place, so the rest borrow no stack.
      if (is_like_fault(total.longest) && has_wait_in_fault(level)) parts.back().cause = Cause::fault;
      continue;
    }
    std::ranges::move(level.samples.divide(part_of(total, depth), recent_->stacks),
                      std::back_inserter(parts));
  }
  if (unknown_ns > least_ns) {
    Part& unknown = parts.emplace_back(Part{.cause = Cause::unknown, .ns = unknown_ns, .count = 1});
    // Without the scheduler's events, samples still say where some of the time went.
    if (level.totals.empty()) unknown.functions = level.samples.functions(recent_->stacks, unknown_ns);
  }
  std::ranges::sort(parts, [](const Part& left, const Part& right) {
    return std::tie(right.ns, left.state, left.stack) < std::tie(left.ns, right.state, right.stack);
  });
  return parts;
}

}  // namespace weft::analysis
