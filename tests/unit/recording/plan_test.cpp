#include "capture/plan.hpp"

#include <gtest/gtest.h>

namespace weft::capture {
namespace {

using Names = std::vector<std::string>;

Abilities all_abilities() {
  return {.has_tracefs = true,
          .has_perf = true,
          .has_perf_tracepoints = true,
          .has_instance_stack_triggers = true,
          .kernel_events = {std::begin(explain_kernel_events), std::end(explain_kernel_events)}};
}

RecordingOptions one_channel() { return {.channels = {{}}}; }

RecordingOptions explaining() {
  RecordingOptions options = one_channel();
  options.channels[0].explains = true;
  return options;
}

Names patterns_of(const std::vector<Selection>& selections) {
  Names patterns;
  for (const Selection& selection : selections) patterns.push_back(selection.pattern);
  return patterns;
}

TEST(Plan, TakesEveryTracepointAndNothingElseByDefault) {
  const RecordingPlan plan = make_plan(one_channel(), {});
  ASSERT_EQ(plan.tracepoints.size(), 1U);
  EXPECT_EQ(patterns_of(plan.tracepoints[0].tracepoints), Names{"*"});
  EXPECT_TRUE(plan.tracefs.empty() && plan.perf.empty() && !plan.checkpoints && plan.warnings.empty());
}

TEST(Plan, HearsRequestsForSnapshotsWhateverIsPicked) {
  RecordingOptions options = one_channel();
  options.channels[0].tracepoints = {{"shop:*"}};
  EXPECT_EQ(patterns_of(make_plan(options, {}).tracepoints.at(0).tracepoints),
            (Names{"shop:*", "weft:snapshot"}));
  options = one_channel();
  options.records_tracepoints = false;
  EXPECT_TRUE(make_plan(options, {}).tracepoints.empty());
}

TEST(Plan, TakesKernelEventsFromPerfOnlyWhereTracefsCannotServe) {
  RecordingOptions options = one_channel();
  options.channels[0].kernel_events = {{"sched"}};
  const auto uses_perf = [&](const Abilities& abilities) {
    const RecordingPlan plan = make_plan(options, abilities);
    EXPECT_EQ(plan.tracefs.size() + plan.perf.size(), 1U);
    return !plan.perf.empty();
  };
  EXPECT_FALSE(uses_perf({}));
  EXPECT_TRUE(uses_perf({.is_in_host_pid_namespace = false}));
  options.program = "./server";
  EXPECT_FALSE(uses_perf({.is_in_host_pid_namespace = false}));
  options.channels[0].contexts.has_user_stack = true;
  EXPECT_TRUE(uses_perf({}));
}

TEST(Plan, LowersOnlyTheDefaultSampleRateOfARunningService) {
  RecordingOptions options = explaining();
  const auto busy_hz = [&] {
    return make_plan(options, {.has_bpf = true}).bpf.value_or(BpfPlan()).busy_sample_hz;
  };
  options.program = "./server";
  EXPECT_EQ(busy_hz(), 0U);
  options.program = "";
  EXPECT_EQ(busy_hz(), 99U);
  options.channels[0].sample_hz = 997;
  EXPECT_EQ(busy_hz(), 0U);
}

TEST(Plan, TakesAllOfExplainFromBpfWhereItCan) {
  RecordingOptions options = explaining();
  options.channels[0].sample_hz = 99;
  options.channels[0].kernel_events = {{"sched"}};
  const RecordingPlan plan = make_plan(options, {.has_bpf = true});
  EXPECT_EQ(plan.bpf.value_or(BpfPlan()).sample_hz, 99U);
  ASSERT_EQ(plan.tracefs.size(), 1U);
  EXPECT_EQ(patterns_of(plan.tracefs[0].kernel_events), Names{"sched"});
  EXPECT_TRUE(plan.perf.empty() && plan.warnings.empty());
  EXPECT_FALSE(make_plan(one_channel(), {.has_bpf = true}).bpf);
}

TEST(Plan, GivesExplainAChannelWithTheSizesAndSamplesOfTheOneThatAsked) {
  RecordingOptions options = explaining();
  options.channels[0].buffer_bytes = 8192;
  options.channels[0].overwrite = true;
  options.channels[0].sample_hz = 99;
  const RecordingPlan plan = make_plan(options, all_abilities());
  ASSERT_EQ(plan.channels.size(), 2U);
  EXPECT_EQ(plan.channels[1], (ChannelSettings{.name = "explain", .buffer_bytes = 8192, .overwrite = true}));
  EXPECT_EQ(plan.checkpoints, plan.channels[1]);
  ASSERT_EQ(plan.perf.size(), 1U);
  EXPECT_EQ(plan.perf[0].name, "explain");
  EXPECT_EQ(plan.perf[0].sample_hz, 99U);
  EXPECT_TRUE(plan.perf[0].has_scheduler_stacks && !plan.perf[0].has_own_switches);
  EXPECT_EQ(plan.tracefs.at(0).kernel_events.size(), std::size(explain_kernel_events));
  EXPECT_TRUE(plan.warnings.empty());
}

TEST(Plan, PutsExplainsEventsWithTheUsersSoThatNoneIsRecordedTwice) {
  RecordingOptions options = explaining();
  options.channels[0].kernel_events = {{"sched"}};
  const RecordingPlan plan = make_plan(options, all_abilities());
  ASSERT_EQ(plan.tracefs.size(), 1U);
  EXPECT_EQ(plan.tracefs[0].name, "");
  EXPECT_EQ(plan.tracefs[0].kernel_events.size(), 1 + std::size(explain_kernel_events));
  EXPECT_TRUE(plan.tracefs[0].has_interrupt_stacks);
}

TEST(Plan, ExplainsARunningProcessThroughPerfInAPidNamespace) {
  Abilities abilities = all_abilities();
  abilities.is_in_host_pid_namespace = false;
  const RecordingPlan plan = make_plan(explaining(), abilities);
  EXPECT_TRUE(plan.tracefs.empty());
  EXPECT_TRUE(plan.perf.at(0).has_own_switches);
  EXPECT_EQ(patterns_of(plan.perf[0].kernel_events),
            (Names{"raw_syscalls:sys_enter", "raw_syscalls:sys_exit", "sched:sched_wakeup_new"}));
}

TEST(Plan, SaysWhatExplainLacksWithoutPrivileges) {
  Abilities abilities = {.has_perf = true, .refusal = Error(EACCES, "refused", "no tracefs", "use sudo")};
  RecordingPlan plan = make_plan(explaining(), abilities);
  EXPECT_TRUE(plan.tracefs.empty());
  EXPECT_TRUE(plan.perf.at(0).has_own_switches && !plan.perf[0].has_scheduler_stacks);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "who wakes them", plan.warnings.at(0));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "cause: no tracefs\n  next: use sudo", plan.warnings[0]);

  abilities.has_perf = false;
  plan = make_plan(explaining(), abilities);
  EXPECT_TRUE(plan.perf.empty());
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "everything but the spans", plan.warnings.at(0));
}

TEST(Plan, WarnsThatTheKernelCannotBlock) {
  RecordingOptions options = one_channel();
  options.channels[0].blocking = true;
  EXPECT_TRUE(make_plan(options, {}).warnings.empty());
  options.channels[0].kernel_events = {{"sched"}};
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "--blocking", make_plan(options, {}).warnings.at(0));
}

}  // namespace
}  // namespace weft::capture
