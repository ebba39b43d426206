#include "analysis/schedule/thread_states.hpp"

#include <gtest/gtest.h>

#include <cerrno>
#include <map>

namespace weft::analysis {
namespace {

using Lines = std::vector<std::string>;

constexpr int64_t idle = CpuTurns::idle;
constexpr uint64_t x86_64_read = 0, x86_64_futex = 202;

/// Every test runs with its times as written, and again with all of them before zero.
class ThreadStatesTest : public testing::TestWithParam<int64_t> {
 protected:
  ThreadStatesTest() { start(true); }

  void start(bool marks_recorded_threads) {
    states_.emplace(marks_recorded_threads, [this](const Interval& interval) {
      lines[interval.thread->tid].push_back(describe(interval));
    });
  }
  ThreadStates& at(int64_t time_ns) {
    states_->advance(GetParam() + time_ns, true);
    return *states_;
  }
  void switch_at(int64_t time_ns, int64_t prev, LeaveReason reason, int64_t next, int32_t cpu = 0) {
    at(time_ns).see_switch({cpu, prev, reason, next});
  }
  void wake_at(int64_t time_ns, int64_t tid, int64_t waker, Wakeup::Stage stage = Wakeup::waking) {
    at(time_ns).see_wakeup({.stage = stage, .cpu = 1, .tid = tid, .by = Wake::thread, .waker_tid = waker});
  }
  /// As the BPF source reports one of thread 1. A `place` of 0 is for a wait that has no stack of its own.
  void wait_at_site(int64_t begin_ns, int64_t end_ns, uint16_t site, uint64_t place, uint64_t futex = 0) {
    at(begin_ns).see_switch(
        {.prev_tid = 1, .reason = LeaveReason::sleep, .call = WaitCall{.futex = {futex}, .site = site}});
    at(end_ns).see_wakeup({.tid = 1, .by = Wake::interrupt});
    RawStack stack = {.user = {place}};
    if (place != 0) at(end_ns).see_wait_stack(1, stack, x86_64());
    switch_at(end_ns, idle, LeaveReason::preempted, 1);
  }
  void lose(int64_t begin_ns, int64_t end_ns, int32_t cpu) {
    states_->gaps().add(GetParam() + begin_ns, GetParam() + end_ns, cpu);
  }
  static Architecture x86_64() { return architecture_of({.environment = {{"machine", "x86_64"}}}); }
  /// With a pointer among its arguments, which shows that the thread is a 64-bit one.
  static SyscallEntry call(uint64_t number) { return {number, x86_64(), true, {0x7000'0000'1000}}; }

  std::map<int64_t, Lines> lines;  ///< By thread.

 private:
  static std::string describe(const Interval& interval) {
    std::string text = std::string(name_of(interval.state)) + ' ' +
                       std::to_string(interval.begin_ns - GetParam()) + '-' +
                       std::to_string(interval.end_ns - GetParam());
    if (interval.is_preempted) text += " preempted";
    if (interval.state != State::blocked) return text;
    if (interval.is_uninterruptible) text += " uninterruptible";
    if (interval.is_unborn) text += " unborn";
    if (interval.syscall != no_syscall) text += " in " + syscall_name(interval.syscall);
    if (interval.futex.is_given) text += " on " + std::to_string(interval.futex.address & 0xffff);
    if (interval.is_interrupted) text += " interrupted";
    if (interval.stack != nullptr) text += " at " + std::to_string(interval.stack->user[0]);
    if (interval.wake.by == Wake::thread) text += " by " + std::to_string(interval.wake.tid);
    if (interval.wake.by == Wake::interrupt) text += " by an interrupt";
    if (interval.wake.stack != nullptr) text += " from " + std::to_string(interval.wake.stack->user[0]);
    return text;
  }

  std::optional<ThreadStates> states_;
};

INSTANTIATE_TEST_SUITE_P(Origins, ThreadStatesTest, testing::Values(0, -1'000'000'000));

TEST_P(ThreadStatesTest, AWaitIsBlockedUntilItsWakeUpAndThenRunnable) {
  switch_at(10, idle, LeaveReason::preempted, 1);
  switch_at(20, 1, LeaveReason::uninterruptible_sleep, idle);
  wake_at(50, 1, 2);
  switch_at(55, idle, LeaveReason::preempted, 1);
  at(70).finish();
  EXPECT_EQ(lines[1], (Lines{"running 10-20", "blocked 20-50 uninterruptible by 2", "runnable 50-55",
                             "running 55-70"}));
}

TEST_P(ThreadStatesTest, APreemptedThreadIsRunnableWhileAnotherHasItsCpu) {
  switch_at(10, idle, LeaveReason::preempted, 1);
  switch_at(20, 1, LeaveReason::preempted, 2);
  switch_at(45, 2, LeaveReason::exit, 1);
  at(50).finish();
  EXPECT_EQ(lines[1], (Lines{"running 10-20", "runnable 20-45 preempted", "running 45-50"}));
  EXPECT_EQ(lines[2], (Lines{"running 20-45"}));
  std::vector<int64_t> holders;
  at(50).turns_of(0).divide(GetParam() + 15, GetParam() + 48,
                            [&](const CpuTurns::Turn& turn) { holders.push_back(turn.holder); });
  EXPECT_EQ(holders, (std::vector<int64_t>{1, 2, 1}));
}

TEST_P(ThreadStatesTest, ASwitchThatTwoChannelsRecordedCountsOnce) {
  switch_at(10, idle, LeaveReason::preempted, 1);
  switch_at(20, 1, LeaveReason::sleep, 2);
  switch_at(21, 1, LeaveReason::sleep, 2);
  at(30).finish();
  EXPECT_EQ(lines[1], (Lines{"running 10-20", "blocked 20-30"}));
  EXPECT_EQ(lines[2], (Lines{"running 20-30"}));
}

TEST_P(ThreadStatesTest, AThreadWokenBeforeItLeavesItsCpuNeverBlocks) {
  switch_at(10, idle, LeaveReason::preempted, 1);
  wake_at(19, 1, 2);
  switch_at(20, 1, LeaveReason::sleep, idle);
  switch_at(24, idle, LeaveReason::preempted, 1);
  EXPECT_EQ(lines[1], (Lines{"running 10-20", "runnable 20-24"}));
}

TEST_P(ThreadStatesTest, AWaitHasItsStackAndItsWakersStack) {
  switch_at(10, 1, LeaveReason::sleep, idle);
  RawStack stack;
  stack.user = {111, 5};
  at(11).see_wait_stack(1, stack, x86_64());
  wake_at(30, 1, 2);
  at(31).waker_stack(1).user = {222};
  switch_at(35, idle, LeaveReason::preempted, 1);
  switch_at(40, 1, LeaveReason::sleep, idle);
  at(60).see_wakeup({.tid = 1, .by = Wake::interrupt});
  at(60).finish();
  EXPECT_EQ(lines[1], (Lines{"blocked 10-30 at 111 by 2 from 222", "runnable 30-35", "running 35-40",
                             "blocked 40-60 by an interrupt"}));
}

TEST_P(ThreadStatesTest, AShortWaitBorrowsTheLatestStackOfItsSite) {
  wait_at_site(10, 20, 7, 111);
  wait_at_site(20, 30, 8, 0);
  wait_at_site(30, 40, 7, 0);
  wait_at_site(40, 50, 7, 222);
  wait_at_site(50, 60, 7, 0);
  EXPECT_EQ(lines[1], (Lines{"blocked 10-20 at 111 by an interrupt", "blocked 20-30 by an interrupt",
                             "blocked 30-40 at 111 by an interrupt", "blocked 40-50 at 222 by an interrupt",
                             "blocked 50-60 at 222 by an interrupt"}));
}

TEST_P(ThreadStatesTest, AShortWaitPrefersTheStackOfItsOwnFutex) {
  wait_at_site(10, 20, 7, 111, 1);
  wait_at_site(20, 30, 7, 222, 2);
  wait_at_site(30, 40, 7, 0, 1);
  wait_at_site(40, 50, 7, 0, 3);
  EXPECT_EQ(lines[1][2], "blocked 30-40 at 111 by an interrupt");
  EXPECT_EQ(lines[1][3], "blocked 40-50 at 222 by an interrupt");
}

TEST_P(ThreadStatesTest, ALongWaitBorrowsOnlyFromASiteWhoseStackHasNeverVaried) {
  constexpr int64_t long_ns = 2'000'000;
  std::vector<bool> has_stack;
  for (const uint64_t place : {111, 0, 111, 0, 222, 0}) {
    const int64_t begin_ns = long_ns * std::ssize(has_stack);
    wait_at_site(begin_ns, begin_ns + long_ns, 7, place);
    has_stack.push_back(lines[1].back().find(" at ") != std::string::npos);
  }
  EXPECT_EQ(has_stack, (std::vector{true, false, true, true, true, false}));
}

TEST_P(ThreadStatesTest, AThreadThatIsListedAsWaitingIsBlockedFromThen) {
  RawStack stack = {.user = {111}};
  at(10).see_waiting(1, 0, LeaveReason::sleep, {syscall_of(x86_64_read, x86_64())}, stack);
  at(30).see_wakeup({.tid = 1, .by = Wake::thread, .waker_tid = 2, .is_by_signal = true});
  switch_at(30, idle, LeaveReason::preempted, 1);
  EXPECT_EQ(lines[1], (Lines{"blocked 10-30 in read interrupted at 111 by 2"}));
}

TEST_P(ThreadStatesTest, ABystanderHasTheCpuForOnlyAsLongAsItsSwitchSays) {
  switch_at(10, 1, LeaveReason::preempted, 8);
  at(50).see_switch({.prev_tid = 9, .reason = LeaveReason::sleep, .next_tid = 1, .held_ns = 15});
  Lines turns;
  at(50).turns_of(0).divide(GetParam() + 10, GetParam() + 50, [&](const CpuTurns::Turn& turn) {
    turns.push_back(std::to_string(turn.holder) + (turn.is_shared ? " and others for " : " for ") +
                    std::to_string(turn.end_ns - turn.begin_ns));
  });
  EXPECT_EQ(turns, (Lines{"9 for 15", "8 and others for 25"}));
}

TEST_P(ThreadStatesTest, AWaitInASystemCallIsReportedWithItsResult) {
  switch_at(10, idle, LeaveReason::preempted, 1);
  at(12).syscalls(1).enter(call(x86_64_futex));
  switch_at(20, 1, LeaveReason::sleep, idle);
  wake_at(50, 1, 2);
  switch_at(55, idle, LeaveReason::preempted, 1);
  EXPECT_EQ(lines[1], (Lines{"running 10-20"}));
  at(56).see_syscall_exit(1, {x86_64_futex, -EINTR, x86_64()});
  EXPECT_EQ(lines[1],
            (Lines{"running 10-20", "blocked 20-50 in futex on 4096 interrupted by 2", "runnable 50-55"}));
}

TEST_P(ThreadStatesTest, ALossMakesAWaitUnknownAndTakesItsSystemCall) {
  at(5).syscalls(1).enter(call(x86_64_read));
  switch_at(10, 1, LeaveReason::sleep, idle);
  lose(20, 30, 3);
  wake_at(50, 1, 2);
  switch_at(55, idle, LeaveReason::preempted, 1);
  EXPECT_EQ(lines[1],
            (Lines{"blocked 10-20 in read", "unknown 20-30", "blocked 30-50 by 2", "runnable 50-55"}));
}

TEST_P(ThreadStatesTest, ALossSparesThreadsThatRunOnOtherCpus) {
  switch_at(10, idle, LeaveReason::preempted, 1, 0);
  switch_at(10, idle, LeaveReason::preempted, 2, 1);
  lose(20, 30, 1);
  switch_at(40, 1, LeaveReason::exit, idle, 0);
  switch_at(40, 2, LeaveReason::exit, idle, 1);
  EXPECT_EQ(lines[1], (Lines{"running 10-40"}));
  EXPECT_EQ(lines[2], (Lines{"running 10-20", "unknown 20-30", "running 30-40"}));
}

TEST_P(ThreadStatesTest, APauseIsUnknown) {
  switch_at(10, idle, LeaveReason::preempted, 1);
  at(60).see_resume(25);
  switch_at(70, 1, LeaveReason::exit, idle);
  EXPECT_EQ(lines[1], (Lines{"running 10-35", "unknown 35-60", "running 60-70"}));
}

TEST_P(ThreadStatesTest, AnIntervalWhoseEndIsMissingIsUnknown) {
  switch_at(10, idle, LeaveReason::preempted, 1);
  switch_at(30, 2, LeaveReason::preempted, 3);
  EXPECT_EQ(lines[1], (Lines{"unknown 10-30"}));

  switch_at(40, 3, LeaveReason::sleep, idle);
  at(60).see_activity(3, 0, Activity::tracepoint);
  EXPECT_EQ(lines[3], (Lines{"running 30-40"}));
  at(70).see_activity(3, 0, Activity::kernel_event);
  EXPECT_EQ(lines[3], (Lines{"running 30-40", "unknown 40-70"}));
}

TEST_P(ThreadStatesTest, ASecondWakeUpShowsThatTheThreadRanUnseen) {
  switch_at(10, 1, LeaveReason::sleep, idle);
  wake_at(100, 1, 2);
  wake_at(110, 1, 2, Wakeup::queued);
  wake_at(900'000, 1, 3);
  switch_at(900'005, idle, LeaveReason::preempted, 1);
  EXPECT_EQ(lines[1], (Lines{"blocked 10-100 by 2", "unknown 100-900000", "runnable 900000-900005"}));
}

TEST_P(ThreadStatesTest, ANewThreadWaitsForItsCreatorAndIsRecordedLikeIt) {
  switch_at(10, idle, LeaveReason::preempted, 1, 1);
  at(10).thread(1).is_recorded = true;
  wake_at(30, 2, 1, Wakeup::birth);
  switch_at(35, idle, LeaveReason::preempted, 2);
  EXPECT_EQ(lines[2], (Lines{"blocked 10-30 unborn by 1", "runnable 30-35"}));
  EXPECT_TRUE(at(35).find(2)->is_recorded);
}

TEST_P(ThreadStatesTest, AReusedIdStartsAfresh) {
  at(10).see_switch({.prev_tid = idle, .next_tid = 2, .next_comm = "first"});
  switch_at(20, 2, LeaveReason::exit, idle);
  at(50).see_wakeup({.stage = Wakeup::birth, .tid = 2, .comm = "second"});
  switch_at(55, idle, LeaveReason::preempted, 2);
  EXPECT_EQ(lines[2], (Lines{"running 10-20", "runnable 50-55"}));
  EXPECT_EQ(at(55).find(2)->comm, "second");
  EXPECT_EQ(at(55).find(2)->birth_ns, GetParam() + 50);
}

TEST_P(ThreadStatesTest, AThreadsOwnSwitchesAreEnough) {
  at(10).see_switch_in(1, 0);
  at(20).see_switch_out(1, 0, LeaveReason::preempted);
  at(25).see_switch_in(1, 1);
  at(30).see_switch_out(1, 1, LeaveReason::sleep);
  at(45).see_switch_in(1, 1);
  at(50).see_switch_out(1, 1, LeaveReason::exit);
  at(60).finish();
  EXPECT_EQ(lines[1], (Lines{"running 10-20", "runnable 20-25 preempted", "running 25-30", "blocked 30-45",
                             "running 45-50"}));
}

TEST_P(ThreadStatesTest, AThreadsFirstStackKeepsTheCallThatItsSwitchNamed) {
  const WaitCall read = {.syscall = syscall_of(x86_64_read, x86_64())};
  at(10).see_switch({.prev_tid = 1, .reason = LeaveReason::sleep, .call = read});
  wake_at(50, 1, 2);
  RawStack stack = {.user = {7, 8}};
  at(50).see_wait_stack(1, stack, x86_64());
  switch_at(50, idle, LeaveReason::preempted, 1);
  at(70).finish();
  EXPECT_EQ(lines[1], (Lines{"blocked 10-50 in read at 7 by 2", "running 50-70"}));
}

TEST_P(ThreadStatesTest, PeekingEndsNothing) {
  switch_at(10, idle, LeaveReason::preempted, 1);
  int64_t peeked_ns = 0;
  at(25).peek(1, [&](const Interval& interval) { peeked_ns += interval.end_ns - interval.begin_ns; });
  EXPECT_EQ(peeked_ns, 15);
  at(90).finish(GetParam() + 40);
  EXPECT_EQ(lines[1], (Lines{"running 10-40"}));
}

TEST_P(ThreadStatesTest, FindsTheThreadThatAnotherTracerFollowed) {
  start(false);
  // Thread 1 always leaves to thread 2 and comes back from thread 3, whose switch between them is not there.
  for (int64_t time_ns = 100; time_ns < 500; time_ns += 100) {
    switch_at(time_ns, 1, LeaveReason::preempted, 2);
    switch_at(time_ns + 50, 3, LeaveReason::preempted, 1);
  }
  const ThreadStates& states = at(500);
  EXPECT_FALSE(states.is_partly_seen(*states.find(1)));
  EXPECT_TRUE(states.is_partly_seen(*states.find(2)));
  EXPECT_TRUE(states.is_partly_seen(*states.find(3)));
}

}  // namespace
}  // namespace weft::analysis
