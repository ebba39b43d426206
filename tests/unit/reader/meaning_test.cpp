#include "formats/ctf_writer/sink_group.hpp"
#include "formats/known_events/known_events.hpp"
#include "made_up_trace.hpp"
#include "recording.hpp"

namespace weft {
namespace {

using model::meaning_of;
using model::Role;
using model::role_of;

TEST(Meaning, TheKernelAndLttngDifferOnlyInNames) {
  MadeUpTrace trace;
  const EventType& kernel = trace.add_type("sched:sched_waking", {"comm", "pid", "prio"});
  const EventType& lttng = trace.add_type("sched_waking", {"comm", "tid", "prio"});
  const EventType& fork = trace.add_type("sched_process_fork", {"child_comm", "child_pid", "child_tid"});
  const EventType& exec = trace.add_type("sched:sched_process_exec", {"filename"});
  known_events::declare(trace);
  for (const EventType* type : {&kernel, &lttng}) {
    EXPECT_EQ(role_of(*type), Role::waking);
    EXPECT_EQ(meaning_of(*type).tid, &type->fields[1]);
  }
  EXPECT_EQ(meaning_of(kernel).priority_base, 0);
  EXPECT_EQ(meaning_of(lttng).priority_base, 100);
  EXPECT_EQ(role_of(fork), Role::fork);
  EXPECT_EQ(meaning_of(fork).tid->name, "child_tid");
  EXPECT_EQ(meaning_of(exec).path, exec.fields.data());
}

TEST(Meaning, AnEventThatLacksTheFieldsOfItsRoleHasNone) {
  MadeUpTrace trace;
  const EventType& type = trace.add_type("sched:sched_switch", {"prev_pid", "next_pid"});
  known_events::declare(trace);
  EXPECT_EQ(role_of(type), Role::none);
}

TEST(Meaning, AFormatNeedDeclareNothing) {
  auto trace = std::make_unique<MadeUpTrace>();
  trace->add_type("sched:sched_waking", {"pid"});
  EXPECT_EQ(role_of(*read_trace(std::move(trace)).event_types()[0]), Role::none);
}

/// A recording in which each of three sources has lost events.
class SwitchSource : public testing::Test {
 protected:
  using Names = std::vector<std::string>;

  SwitchSource() {
    uint64_t time_ns = 10;
    for (const char* name : {"main-kernel", "main-perf", "other"})
      group_.open(name, 0).add_loss({.begin_ns = ++time_ns, .end_ns = 20, .count = 1});
  }

  void declare_switch(const char* name) {
    recording.writer().declare({.name = name, .fields = {{"prev_pid"}, {"prev_state"}, {"next_pid"}}});
  }

  /// The sources whose losses may hold switches.
  Names open() {
    group_.flush();
    group_.complete(recording.writer());
    Reader reader = Reader::open(recording.path());
    coverage = reader::trace_of(reader, 0).coverage;
    for (const EventType* type : reader.event_types()) {
      if (type->name == "stack:switch") role_of_copy = role_of(*type);
    }
    Names names;
    reader.follow_losses([&](const Loss& loss) {
      if (loss.may_hold_switches) names.emplace_back(loss.source);
    });
    reader.iterate();
    return names;
  }

  Recording recording;
  model::SwitchCoverage coverage;
  Role role_of_copy = Role::none;

 private:
  ctf_writer::SinkGroup group_{recording.writer(), 0};
};

TEST_F(SwitchSource, IsTracefsIfTheSwitchesHaveNoStacks) {
  declare_switch("sched:sched_switch");
  declare_switch("stack:switch");
  recording.writer().write_side_file("overwritten", "main-kernel 5 7\nmain-perf 5 9\nother 5 11\n");
  EXPECT_EQ(open(), Names{"main-kernel"});
  EXPECT_EQ(role_of_copy, Role::switch_stack);
  EXPECT_EQ(coverage.begin_ns, 7);
  EXPECT_EQ(coverage.overwritten_until_ns, 9);
  EXPECT_TRUE(coverage.may_lose_switches && coverage.is_throughout && coverage.marks_recorded_threads);
}

TEST_F(SwitchSource, IsPerfIfThereAreOnlyCopies) {
  declare_switch("stack:switch");
  EXPECT_EQ(open(), Names{"main-perf"});
  EXPECT_EQ(role_of_copy, Role::cpu_switch);
  EXPECT_FALSE(coverage.is_throughout);
}

TEST_F(SwitchSource, IsWhatTheTraceStates) {
  declare_switch("sched:sched_switch");
  declare_switch("stack:switch");
  recording.writer().write_side_file("switches", "other from-a-later-weft marks-recorded-threads\n");
  EXPECT_EQ(open(), Names{"other"});
  EXPECT_TRUE(coverage.marks_recorded_threads);
  EXPECT_FALSE(coverage.is_throughout);

  MadeUpTrace converted;
  known_events::state_coverage(coverage, converted.info.environment);
  known_events::declare(converted);
  EXPECT_TRUE(converted.coverage.marks_recorded_threads);
  EXPECT_TRUE(converted.streams[0]->may_lose_switches);
}

}  // namespace
}  // namespace weft
