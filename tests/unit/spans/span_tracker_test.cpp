#include "analysis/spans/span_tracker.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <filesystem>

#include "formats/ctf_writer/event_sink.hpp"

namespace weft::analysis {
namespace {

using Texts = std::vector<std::string>;

constexpr uint64_t stack = 0x7ffc'0000'0000;
constexpr uint64_t heap = 0x5555'0000'0000;

uint64_t token(uint64_t address, uint64_t serial) { return serial << 48 | address; }
uint64_t coroutine_token(uint64_t address, uint64_t serial) { return token(address, serial) | 1; }

/// Writes a trace, and gives it to a tracker. A thread's pid is its tid rounded down to a hundred.
class Spans : public testing::Test {
 protected:
  using Numbers = std::vector<std::pair<std::string, uint64_t>>;

  ~Spans() override { std::filesystem::remove_all(writer_.path()); }

  /// `name` ends in "_begin" or "_end". It is keyed if its first field is `key`.
  void add(uint64_t time_ns, uint32_t tid, const std::string& name, const Numbers& context,
           const Numbers& fields = {}) {
    const bool is_keyed = !fields.empty() && fields[0].first == "key";
    ctf_writer::EventLayout layout = {
        .name = "t:" + name, .role = (is_keyed ? "keyed-" : "span-") + name.substr(name.rfind('_') + 1)};
    for (const auto& [field, value] : context) layout.context.push_back({field});
    for (const auto& [field, value] : fields) layout.fields.push_back({field});
    const auto [place, is_new] = ids_.try_emplace(name);
    if (is_new) place->second = sink_.declare(layout);
    std::byte* to = sink_.add_event({tid / 100 * 100, tid}, time_ns, place->second,
                                    sizeof(uint64_t) * (context.size() + fields.size()));
    for (const Numbers* numbers : {&context, &fields}) {
      for (const auto& [field, value] : *numbers) to = store(to, value);
    }
  }
  void probe(uint64_t time_ns, uint32_t tid, const std::string& name, uint64_t frame,
             uint64_t goroutine = 0) {
    add(time_ns, tid, name, {{"call_frame", frame}, {"goroutine", goroutine}});
  }
  void scope(uint64_t time_ns, uint32_t tid, const std::string& name, uint64_t span_token) {
    add(time_ns, tid, name, {{"span_token", span_token}});
  }
  void lose(uint64_t begin_ns, uint64_t end_ns, uint32_t tid) {
    sink_.add_loss({{tid / 100 * 100, tid}, begin_ns, end_ns, 1});
  }

  void track() {
    sink_.flush();
    writer_.mark_complete();
    Reader reader = Reader::open(writer_.path());
    SpanTracker tracker(reader);
    const auto name = [&](const Span& span) { return tracker.names()[span.kind].substr(2); };
    tracker.on_cut = [&](const Span& span) {
      cut.push_back(fmt::format("{} {}-{}", name(span), span.begin_ns, span.end_ns));
    };
    reader.follow_losses([&](const Loss& loss) { tracker.lose(loss); });
    for (const Event& event : reader) {
      if (tracker.begins(event.type())) {
        tracker.begin(event);
      } else if (const Span* const span = tracker.see_other(event)) {
        ended.push_back(fmt::format("{} {}-{}{}{}", name(*span), span->begin_ns, span->end_ns,
                                    span->is_keyed ? " keyed" : "",
                                    span->end_tid != span->tid ? fmt::format(" on {}", span->end_tid) : ""));
      }
    }
    tracker.for_each_open([&](const OpenSpan& found) {
      const int64_t until_ns = found.is_doubtful ? found.span.begin_ns : found.open_until_ns;
      const bool is_bounded = until_ns != OpenSpan::until_the_end;
      open.push_back(fmt::format("{} {}-{}{}", name(found.span), found.span.begin_ns,
                                 is_bounded ? std::to_string(until_ns) : "", found.is_call ? " call" : ""));
    });
  }

  Texts ended, cut, open;

 private:
  static std::string make_folder() {
    std::string pattern = testing::TempDir() + "weft-XXXXXX";
    return ::mkdtemp(pattern.data());
  }

  ctf_writer::TraceWriter writer_{make_folder()};
  ctf_writer::EventSink sink_{writer_, "user"};
  std::map<std::string, ctf_writer::EventId> ids_;
};

TEST_F(Spans, GoroutinesPairOnWhicheverThreadTheyEnd) {
  probe(1, 101, "f_begin", 64, 7);
  probe(2, 101, "f_begin", 64, 8);
  probe(3, 201, "f_begin", 64, 7);
  probe(4, 102, "f_begin", 128, 7);
  probe(5, 101, "f_end", 128, 7);
  probe(6, 102, "f_end", 64, 7);
  probe(7, 101, "f_end", 64, 8);
  probe(8, 101, "f_end", 64, 9);
  track();
  EXPECT_EQ(ended, (Texts{"f 4-5 keyed on 101", "f 1-6 keyed on 102", "f 2-7 keyed"}));
  EXPECT_EQ(open, Texts{"f 3- call"});
}

TEST_F(Spans, GoroutinesWithNoFramePairByNesting) {
  for (const uint64_t time_ns : {1, 2}) add(time_ns, 101, "f_begin", {{"goroutine", 7}});
  for (const uint64_t time_ns : {3, 4}) add(time_ns, 102, "f_end", {{"goroutine", 7}});
  track();
  EXPECT_EQ(ended, (Texts{"f 2-3 keyed on 102", "f 1-4 keyed on 102"}));
}

TEST_F(Spans, CallsThatAPanicLeftAreNotOpen) {
  probe(1, 101, "outer_begin", 64, 7);
  probe(2, 101, "inner_begin", 128, 7);
  probe(3, 101, "outer_end", 64, 7);
  probe(4, 101, "again_begin", 64, 8);
  probe(5, 101, "again_begin", 64, 8);
  probe(6, 101, "again_end", 64, 8);
  track();
  EXPECT_EQ(ended, (Texts{"outer 1-3 keyed", "again 5-6 keyed"}));
  EXPECT_EQ(open, Texts{});
}

TEST_F(Spans, FieldsAreNotTakenForContexts) {
  add(1, 101, "f_begin", {}, {{"goroutine", 7}, {"call_frame", 8}, {"span_token", 9}});
  add(2, 101, "f_end", {});
  track();
  EXPECT_EQ(ended, Texts{"f 1-2"});
}

TEST_F(Spans, OpenOnesComeOldestFirst) {
  probe(1, 102, "go_begin", 64, 7);
  add(2, 101, "job_begin", {}, {{"key", 5}});
  scope(3, 103, "scope_begin", token(stack, 1));
  scope(4, 101, "task_begin", coroutine_token(heap, 1));
  add(5, 101, "plain_begin", {});
  probe(6, 103, "f_begin", stack - 64);
  track();
  EXPECT_EQ(open, (Texts{"go 1- call", "job 2-", "scope 3-", "task 4-", "plain 5-", "f 6- call"}));
}

TEST_F(Spans, CallsThatAnExceptionLeftAreNotOpen) {
  probe(1, 101, "same_frame_begin", stack);
  probe(2, 101, "next_begin", stack);
  probe(3, 101, "enclosed_begin", stack - 64);
  probe(4, 101, "next_end", stack);
  probe(5, 101, "deeper_begin", stack - 256);
  probe(6, 101, "hangs_begin", stack - 128);
  track();
  EXPECT_EQ(ended, Texts{"next 2-4"});
  EXPECT_EQ(open, Texts{"hangs 6- call"});
}

TEST_F(Spans, TheLastCallOfAFunctionThatThrowsIsNotKnownToLast) {
  probe(1, 101, "f_begin", stack);
  probe(2, 101, "f_begin", stack);
  track();
  EXPECT_EQ(open, Texts{"f 2-2 call"});
}

TEST_F(Spans, TailCallsShareAFrame) {
  probe(1, 101, "f_begin", stack);
  probe(2, 101, "g_begin", stack);
  probe(3, 101, "f_begin", stack);
  probe(4, 101, "f_end", stack);
  probe(5, 101, "g_end", stack);
  probe(6, 101, "f_end", stack);
  track();
  EXPECT_EQ(ended, (Texts{"f 3-4", "g 2-5", "f 1-6"}));
  EXPECT_EQ(open, Texts{});
}

TEST_F(Spans, CoroutinesOutliveTheScopeAroundThem) {
  scope(1, 101, "poll_begin", token(stack, 1));
  for (const uint64_t task : {2, 3, 4})
    scope(task, 101, "task_begin", coroutine_token(heap + 64 * task, task));
  scope(5, 101, "poll_end", token(stack, 1));
  scope(6, 102, "task_end", coroutine_token(heap + 128, 2));
  scope(7, 101, "task_end", coroutine_token(heap + 256, 4));
  track();
  EXPECT_EQ(ended, (Texts{"poll 1-5", "task 2-6 on 102", "task 4-7"}));
  EXPECT_EQ(open, Texts{"task 3-"});
}

TEST_F(Spans, FibresTakeTurnsAndMove) {
  const auto fibre = [](uint64_t number) { return token(heap + (number << 16), number); };
  for (const uint64_t number : {1, 2, 3, 4}) scope(number, 101, "task_begin", fibre(number));
  scope(5, 101, "task_end", fibre(1));
  scope(6, 102, "task_end", fibre(4));
  scope(7, 101, "task_end", fibre(2));
  track();
  EXPECT_EQ(ended, (Texts{"task 1-5", "task 4-6 on 102", "task 2-7"}));
  EXPECT_EQ(open, Texts{"task 3-"});
}

TEST_F(Spans, FibresThatShareAStackDifferByTheirSerialNumbers) {
  for (const uint64_t serial : {1, 2}) scope(serial, 101, "task_begin", token(stack, serial));
  for (const uint64_t serial : {1, 2}) scope(serial + 2, 101, "task_end", token(stack, serial));
  track();
  EXPECT_EQ(ended, (Texts{"task 1-3", "task 2-4"}));
}

TEST_F(Spans, AScopeThatWasLeftOrIsInAFibreIsNotKnownToLast) {
  scope(1, 101, "outer_begin", token(stack, 1));
  scope(2, 101, "inner_begin", token(stack - 100'000, 2));
  scope(3, 101, "outer_end", token(stack, 1));
  track();
  EXPECT_EQ(open, Texts{"inner 2-2"});
}

TEST_F(Spans, AnEndWhoseBeginningWasNotRecordedTakesNoOther) {
  scope(1, 101, "task_begin", token(stack, 1));
  scope(2, 101, "task_end", 0);
  scope(3, 201, "task_end", token(stack, 1));
  track();
  EXPECT_EQ(ended, Texts{});
  EXPECT_EQ(open, Texts{"task 1-"});
}

TEST_F(Spans, ScopesWithNoTokenPairWithTheLatestOfTheirName) {
  add(1, 101, "a_begin", {});
  add(2, 101, "b_begin", {});
  add(3, 101, "a_begin", {});
  add(4, 101, "c_begin", {});
  add(5, 101, "b_end", {});
  add(6, 102, "a_end", {});
  add(7, 101, "a_end", {});
  track();
  EXPECT_EQ(ended, (Texts{"b 2-5", "a 3-7"}));
  EXPECT_EQ(open, Texts{"a 1-"});
}

TEST_F(Spans, ALossBoundsWhatIsKnown) {
  add(1, 101, "job_begin", {}, {{"key", 5}});
  scope(2, 101, "task_begin", coroutine_token(heap, 1));
  scope(3, 102, "outer_begin", token(stack, 1));
  scope(4, 102, "task_begin", coroutine_token(heap + 64, 2));
  probe(5, 101, "go_begin", 64, 7);
  scope(6, 201, "elsewhere_begin", token(stack, 1));
  lose(10, 20, 102);
  add(30, 101, "job_begin", {}, {{"key", 6}});
  track();
  EXPECT_EQ(cut, (Texts{"go 5-10", "task 4-10", "outer 3-10"}));
  EXPECT_EQ(open, (Texts{"job 1-10", "task 2-10", "elsewhere 6-", "job 30-"}));
}

TEST_F(Spans, ManyFibresArePairedOldestFirst) {
  constexpr uint64_t count = 40'000;
  const auto fibre = [](uint64_t number) { return token(stack - (number << 16), number); };
  for (uint64_t number = 1; number <= count; ++number) scope(number, 101, "task_begin", fibre(number));
  for (uint64_t number = 1; number <= count; ++number) scope(count + number, 101, "task_end", fibre(number));
  track();
  ASSERT_EQ(ended.size(), count);
  for (uint64_t number = 1; number <= count; ++number)
    ASSERT_EQ(ended[number - 1], fmt::format("task {}-{}", number, count + number));
}

}  // namespace
}  // namespace weft::analysis
