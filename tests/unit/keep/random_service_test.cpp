// A random service is recorded whole and with --keep-slower-than, and the whole trace is the oracle.

#include <random>

#include "analysis/read_through.hpp"
#include "analysis/schedule/schedule.hpp"
#include "recordings.hpp"

namespace weft {
namespace {

constexpr uint64_t service_threshold_ns = 40 * ms;

/// Threads on two CPUs, which run, sleep, wake each other, are born and end, and have spans of every pairing.
class RandomService {
 public:
  RandomService(unsigned seed, std::vector<MadeUpRecording*> recordings)
      : random_(seed), recordings_(std::move(recordings)) {
    for (; next_tid_ < 108; ++next_tid_) threads_[next_tid_].wake_ns = now_ns_ + pick(50 * ms);
  }

  void run(uint64_t length_ns) {
    for (uint64_t drain_ns = now_ns_; now_ns_ < MadeUpRecording::start_ns + length_ns;
         now_ns_ += pick(300 * us)) {
      step(static_cast<uint32_t>(pick(2)));
      if (now_ns_ < drain_ns) continue;
      drain_ns = now_ns_ + pick(15 * ms);
      for (MadeUpRecording* recording : recordings_) recording->drain(now_ns_);
    }
    for (MadeUpRecording* recording : recordings_) recording->finish(now_ns_ + ms);
  }

 private:
  using Numbers = MadeUpRecording::Numbers;
  struct OpenSpan {
    std::string source, name;
    Numbers context, fields;
  };
  struct Thread {
    enum { blocked, runnable, running } state = blocked;
    uint64_t wake_ns = 0;
    uint64_t syscall = 0;
    bool is_in_syscall = false;
    std::vector<OpenSpan> spans;
  };

  uint64_t pick(uint64_t count) { return random_() % count; }
  void add(const std::string& source, uint32_t cpu, const std::string& name, const Numbers& context,
           const Numbers& fields) {
    ++now_ns_;
    for (MadeUpRecording* recording : recordings_)
      recording->add(source, now_ns_, cpu, running_[cpu], name, context, fields);
  }

  void step(uint32_t cpu) {
    for (auto& [tid, thread] : threads_) {
      if (thread.state != Thread::blocked || thread.wake_ns > now_ns_) continue;
      add("kernel", cpu, "sched:sched_waking", {{"common_flags", running_[cpu] == 0 ? 8 : 0}},
          {{"pid", tid}});
      thread.state = Thread::runnable;
    }
    if (running_[cpu] == 0) return switch_out(cpu, 0);
    Thread& thread = threads_[running_[cpu]];
    const uint64_t choice = pick(100);
    if (choice < 55) {
      !thread.spans.empty() && (thread.spans.size() == 3 || pick(3) != 0) ? end_span(cpu, thread)
                                                                          : begin_span(cpu, thread);
    } else if (choice < 65) {
      thread.state = Thread::runnable;
      switch_out(cpu, 0);
    } else if (choice < 68 && thread.spans.empty()) {
      replace_thread(cpu);
    } else {
      // A rare long wait makes a span slow. Others leave a thread asleep since long before one.
      const bool is_long = pick(thread.spans.empty() ? 40 : 500) == 0;
      thread.wake_ns = now_ns_ + pick(is_long ? 900 * ms : ms);
      thread.syscall = pick(2) == 0 ? 35 : 7;
      thread.is_in_syscall = true;
      thread.state = Thread::blocked;
      add("kernel", cpu, "raw_syscalls:sys_enter", {}, {{"id", thread.syscall}});
      switch_out(cpu, 1);
    }
  }

  void switch_out(uint32_t cpu, uint64_t state) {
    const uint32_t prev = running_[cpu];
    uint32_t next = 0;
    for (const auto& [tid, thread] : threads_) {
      if (thread.state == Thread::runnable && tid != prev && (next == 0 || pick(2) == 0)) next = tid;
    }
    if (next == 0 && prev == 0) return;
    add("kernel", cpu, "sched:sched_switch", {},
        {{"prev_pid", prev}, {"prev_state", state}, {"next_pid", next}});
    running_[cpu] = next;
    if (next == 0) return;
    Thread& thread = threads_[next];
    thread.state = Thread::running;
    if (std::exchange(thread.is_in_syscall, false))
      add("kernel", cpu, "raw_syscalls:sys_exit", {}, {{"id", thread.syscall}, {"ret", 0}});
  }

  void replace_thread(uint32_t cpu) {
    add("kernel", cpu, "sched:sched_wakeup_new", {{"common_flags", 0}}, {{"pid", next_tid_}});
    threads_[next_tid_++].state = Thread::runnable;
    threads_.erase(running_[cpu]);
    switch_out(cpu, 0x10);
  }

  void begin_span(uint32_t cpu, Thread& thread) {
    const uint64_t frame = 0x7f00'0000'0000 + (uint64_t{running_[cpu]} << 24) - 64 * thread.spans.size();
    const OpenSpan kinds[] = {
        {"user", "t:scope", {{"span_token", frame | ++serial_ << 48}}},
        {"user", "t:nested"},
        {"user", "t:job", {}, {{"key", serial_}}},
        {"perf", "probe:call", {{"call_frame", frame}}},
        {"perf", "probe:go", {{"call_frame", 64 * thread.spans.size() + 8}, {"goroutine", running_[cpu]}}}};
    const OpenSpan& span = thread.spans.emplace_back(kinds[pick(std::size(kinds))]);
    add(span.source, cpu, span.name + "_begin", span.context, span.fields);
  }

  void end_span(uint32_t cpu, Thread& thread) {
    const OpenSpan span = std::move(thread.spans.back());
    thread.spans.pop_back();
    // A job passes to a thread on the other CPU, whose events may be drained first.
    const bool is_passed = span.name == "t:job" && running_[1 - cpu] != 0;
    add(span.source, is_passed ? 1 - cpu : cpu, span.name + "_end", span.context, span.fields);
  }

  std::mt19937_64 random_;
  std::vector<MadeUpRecording*> recordings_;
  uint64_t now_ns_ = MadeUpRecording::start_ns;
  std::map<uint32_t, Thread> threads_;
  uint32_t running_[2] = {};
  uint32_t next_tid_ = 101;
  uint64_t serial_ = 0;
};

struct StateRun {
  int64_t begin_ns, end_ns;
  ThreadState state;
  int32_t syscall;
  int64_t waker;
};

std::map<int64_t, std::vector<StateRun>> known_states(const std::string& path) {
  std::map<int64_t, std::vector<StateRun>> states;
  Reader reader = Reader::open(path);
  analysis::Schedule schedule(reader, [&](const analysis::Interval& interval) {
    if (interval.state == ThreadState::unknown) return;
    const bool is_blocked = interval.state == ThreadState::blocked;
    states[interval.thread->tid].push_back({interval.begin_ns, interval.end_ns, interval.state,
                                            is_blocked ? interval.syscall : 0,
                                            is_blocked ? interval.wake.tid : 0});
  });
  analysis::read_through(reader, [&](const Event& event) { schedule.see(event); }, {});
  schedule.finish();
  return states;
}

void expect_no_false_state(const MadeUpRecording& kept, const MadeUpRecording& whole) {
  const auto truth = known_states(whole.path);
  size_t count = 0;
  for (const auto& [tid, runs] : known_states(kept.path)) {
    for (const StateRun& run : runs) {
      const auto found = std::ranges::upper_bound(truth.at(tid), run.begin_ns, {}, &StateRun::end_ns);
      ASSERT_NE(found, truth.at(tid).end()) << tid << " at " << run.begin_ns;
      ASSERT_TRUE(found->begin_ns <= run.begin_ns && found->end_ns >= run.end_ns &&
                  found->state == run.state && found->syscall == run.syscall &&
                  (run.waker == 0 || run.waker == found->waker))
          << tid << " is " << name_of(run.state) << " from " << run.begin_ns << " to " << run.end_ns;
      ++count;
    }
  }
  EXPECT_GT(count, 100U);
}

void expect_same_statistics(const Explanation& kept, const Explanation& whole) {
  ASSERT_EQ(kept.kinds.size(), whole.kinds.size());
  for (const SpanKind& kind : whole.kinds) {
    const SpanKind& counted = *std::ranges::find(kept.kinds, kind.name, &SpanKind::name);
    EXPECT_EQ(std::tie(counted.count, counted.min_ns, counted.max_ns, counted.unfinished),
              std::tie(kind.count, kind.min_ns, kind.max_ns, kind.unfinished));
    EXPECT_LE(std::abs(counted.median_ns - kind.median_ns), kind.median_ns / 250);
    EXPECT_LE(std::abs(counted.p99_ns - kind.p99_ns), kind.p99_ns / 250);
    EXPECT_TRUE(std::ranges::equal(counted.buckets, kind.buckets, {}, &DurationBucket::count,
                                   &DurationBucket::count));
  }
  EXPECT_EQ(kept.unpaired, whole.unpaired);
  EXPECT_EQ(kept.lost, 0U);
}

std::string describe(const std::vector<Part>& parts) {
  std::string text;
  for (const Part& part : parts) {
    text += fmt::format("{} {} {} {} ({}) ", name_of(part.cause), part.ns, part.syscall,
                        part.other ? part.other->tid : 0, describe(part.meanwhile));
  }
  return text;
}

class RandomServiceTest : public testing::TestWithParam<unsigned> {};
INSTANTIATE_TEST_SUITE_P(Seeds, RandomServiceTest, testing::Range(1U, 4U));

TEST_P(RandomServiceTest, CountsEverySpanAndExplainsTheSlowOnesAsTheWholeTraceDoes) {
  MadeUpRecording whole(std::nullopt), kept(capture::KeepOptions{service_threshold_ns});
  RandomService(GetParam(), {&whole, &kept}).run(4 * second);
  const Explanation expected = whole.explain({.top = 100}), found = kept.explain({.top = 100});
  expect_same_statistics(found, expected);
  expect_no_false_state(kept, whole);

  std::vector<ExplainedSpan> slow = expected.spans;
  std::erase_if(
      slow, [](const ExplainedSpan& span) { return span.duration_ns() <= int64_t{service_threshold_ns}; });
  ASSERT_FALSE(slow.empty());
  ASSERT_EQ(found.spans.size(), slow.size());
  for (size_t index = 0; index < slow.size(); ++index) {
    const ExplainedSpan &one = found.spans[index], &other = slow[index];
    EXPECT_EQ(std::tie(one.name, one.begin_ns, one.end_ns, one.is_unfinished),
              std::tie(other.name, other.begin_ns, other.end_ns, other.is_unfinished));
    EXPECT_EQ(describe(one.parts), describe(other.parts));
  }
  EXPECT_GT(found.omitted, 0U);
  const auto own_count = [&] {
    uint64_t count = 0;
    for (const Event& event : Reader::open(kept.path))
      count += event.name() != "weft:checkpoint" && event.name().starts_with("weft:") ? 1 : 0;
    return count;
  };
  EXPECT_EQ(found.events - own_count() + found.omitted, expected.events);
}

TEST_P(RandomServiceTest, SaysNothingFalseWhenItCanKeepLittle) {
  MadeUpRecording whole(std::nullopt), kept(capture::KeepOptions{service_threshold_ns, uint64_t{1} << 20});
  RandomService(GetParam() + 100, {&whole, &kept}).run(4 * second);
  expect_same_statistics(kept.explain(), whole.explain());
  expect_no_false_state(kept, whole);
  EXPECT_LT(kept.size_bytes(), uint64_t{1} << 20);
}

}  // namespace
}  // namespace weft
