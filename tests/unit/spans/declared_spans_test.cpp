// Spans of a format that declares them itself, from events of any name.

#include <gtest/gtest.h>

#include "../reader/made_up_trace.hpp"
#include "analysis/spans/span_tracker.hpp"

namespace weft::analysis {
namespace {

class DeclaredSpans : public testing::Test {
 protected:
  using Lines = std::vector<std::string>;

  void declare(model::Pairing pairing) {
    for (EventType* type : {&received_, &sent_}) {
      model::Meaning& meaning = model::declare_meaning(*type);
      meaning.role = type == &received_ ? model::Role::span_begin : model::Role::span_end;
      meaning.span = {.pairing = pairing, .name = "request", .key = type->fields.data()};
    }
    model::declare_meaning(received_).span.name_field = &received_.fields[1];
  }
  void receive(int64_t time_ns, uint64_t socket, std::string name) {
    trace_->add_event(time_ns, received_,
                      {number(socket), Value::string(names_.emplace_back(std::move(name)))});
  }
  void send(int64_t time_ns, uint64_t socket) { trace_->add_event(time_ns, sent_, {number(socket)}); }

  Lines ended_spans() {
    Reader reader = read_trace(std::move(trace_));
    SpanTracker tracker(reader);
    Lines lines;
    for (const Event& event : reader) {
      if (tracker.begins(event.type())) {
        tracker.begin(event);
      } else if (const Span* const span = tracker.see_other(event)) {
        EXPECT_EQ(tracker.names()[span->family], "request");
        lines.push_back(tracker.names()[span->kind] + ' ' + std::to_string(span->duration_ns()));
      }
    }
    return lines;
  }

 private:
  Value number(uint64_t bits) const {
    return Value::number(Kind::unsigned_integer, bits, sent_.fields[0].type.get());
  }

  std::unique_ptr<MadeUpTrace> trace_ = std::make_unique<MadeUpTrace>();
  EventType& received_ = trace_->add_type("received", {"socket", "name"});
  EventType& sent_ = trace_->add_type("sent", {"socket"});
  std::deque<std::string> names_;
};

TEST_F(DeclaredSpans, KeyedOnesTakeTheirNamesFromTheBeginning) {
  declare(model::Pairing::key);
  receive(10, 3, "request:http");
  receive(11, 4, "request:redis");
  receive(12, 5, "");
  send(20, 3);
  send(31, 4);
  send(42, 5);
  EXPECT_EQ(ended_spans(), (Lines{"request:http 10", "request:redis 20", "request 30"}));
}

TEST_F(DeclaredSpans, NestedOnesPairWhateverTheirNames) {
  declare(model::Pairing::scope);
  receive(10, 0, "outer");
  receive(11, 0, "inner");
  send(13, 0);
  send(20, 0);
  EXPECT_EQ(ended_spans(), (Lines{"inner 2", "outer 10"}));
}

TEST_F(DeclaredSpans, TheirNamesAreBounded) {
  declare(model::Pairing::key);
  int64_t time_ns = 0;
  const auto add = [&](size_t name) {
    receive(++time_ns, 3, "name" + std::to_string(name));
    send(++time_ns, 3);
  };
  for (size_t name = 1; name <= SpanTracker::max_field_names + 1; ++name) add(name);
  add(1);
  const Lines lines = ended_spans();
  EXPECT_EQ(Lines(lines.end() - 3, lines.end()),
            (Lines{"name" + std::to_string(SpanTracker::max_field_names) + " 1", "request 1", "name1 1"}));
}

}  // namespace
}  // namespace weft::analysis
