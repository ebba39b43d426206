#include "present/explain/json.hpp"

#include "present/events/stacks.hpp"
#include "present/explain/wording.hpp"
#include "present/text/escapes.hpp"
#include "present/text/values.hpp"

namespace weft::present {
namespace {

using analysis::Part;
using analysis::State;

/// Writes an object's braces and commas.
class Object {
 public:
  explicit Object(Output& output) : output_(output) { output.put('{'); }
  Object(const Object&) = delete;

  Output& key(std::string_view name) {
    if (has_members_) output_.put(',');
    has_members_ = true;
    put_json_string(output_, name);
    output_.put(':');
    return output_;
  }
  void number(std::string_view name, int64_t value) { key(name).put_signed(value); }
  void boolean(std::string_view name, bool value) { key(name).put(value ? "true" : "false"); }
  /// Leaves out one that is empty.
  void text(std::string_view name, std::string_view value) {
    if (!value.empty()) put_json_string(key(name), value);
  }
  template <class Items, class Fill>
  void list(std::string_view name, const Items& items, const Fill& fill) {
    key(name).put('[');
    for (const auto& item : items) {
      if (&item != items.data()) output_.put(',');
      Object member(output_);
      fill(member, item);
      member.close();
    }
    output_.put(']');
  }
  void close() { output_.put('}'); }

 private:
  Output& output_;
  bool has_members_ = false;
};

void add_thread(Object& object, const analysis::Thread& thread) {
  object.number("tid", thread.tid);
  if (thread.pid != 0) object.number("pid", thread.pid);
  put_json_string(object.key("comm"), thread.comm);
}

void add_stack(Object& object, analysis::StackId id, analysis::StackTable& stacks) {
  const analysis::NamedStack& stack = stacks.named(id);
  put_json_frames(object.key("stack"), stack.user);
  if (const Frame* const own = analysis::own_frame(stack.user))
    object.text("function", analysis::short_name(*own));
  if (!stack.kernel.empty()) put_json_frames(object.key("kernel_stack"), stack.kernel);
}

void add_parts(Object& parent, const std::vector<Part>& parts, analysis::StackTable& stacks) {
  parent.list("parts", parts, [&](Object& object, const Part& part) {
    object.text("state", name_of(part.state));
    object.number("ns", part.ns);
    object.text("cause", name_of(part.cause));
    object.number("count", static_cast<int64_t>(part.count));
    object.text("syscall", part.syscall);
    object.text("interrupt", name_of(part.interrupt));
    if (part.is_interrupted) object.boolean("by_signal", true);
    if (part.cpu >= 0) object.number("cpu", part.cpu);
    if (part.is_cpu_idle) object.boolean("cpu_idle", true);
    if (part.page_faults != 0) object.number("page_faults", static_cast<int64_t>(part.page_faults));
    add_stack(object, part.stack, stacks);
    if (part.state == State::running || !part.functions.empty()) {
      object.list("functions", part.functions, [](Object& member, const analysis::FunctionTime& function) {
        member.text("function", function.name);
        member.text("caller", function.caller);
        member.number("ns", function.ns);
        member.text("callee", function.callee);
        if (!function.callee.empty()) member.number("callee_ns", function.callee_ns);
        if (function.typical_ns) member.number("typical_ns", *function.typical_ns);
      });
    }
    if (part.queue_length != 0) {
      Object ahead(object.key("queued_behind"));
      add_thread(ahead, part.queued_behind);
      ahead.number("waiters", part.queue_length);
      ahead.close();
    }
    if (!part.other) return;
    Object other(object.key(part.state == State::blocked ? "waker" : "preempted_by"));
    add_thread(other, *part.other);
    other.boolean("recorded", part.other->is_recorded);
    if (part.has_more_rivals || part.holders != analysis::Holders::one) other.boolean("among_others", true);
    add_stack(other, part.other_stack, stacks);
    if (!part.meanwhile.empty()) add_parts(other, part.meanwhile, stacks);
    other.close();
  });
}

void add_kind(Object& object, const analysis::SpanKind& kind) {
  const analysis::Durations& durations = kind.durations;
  object.text("name", kind.name);
  object.number("count", static_cast<int64_t>(durations.count()));
  object.number("median_ns", durations.percentile_ns(50));
  object.number("p99_ns", durations.percentile_ns(99));
  object.number("max_ns", durations.max_ns());
  if (kind.tail_calls != 0) object.number("tail_calls", static_cast<int64_t>(kind.tail_calls));
  if (kind.unfinished != 0) object.number("unfinished", static_cast<int64_t>(kind.unfinished));
  object.list("histogram", durations.histogram(1),
              [](Object& member, const analysis::Durations::Bucket& bucket) {
                member.number("from_ns", bucket.from_ns);
                member.number("to_ns", bucket.to_ns);
                member.number("count", static_cast<int64_t>(bucket.count));
              });
}

void add_thread_times(Object& object, const analysis::ThreadTimes& times) {
  add_thread(object, times.thread);
  for (size_t state = 0; state < analysis::state_count; ++state)
    object.number(std::string(name_of(static_cast<State>(state))) + "_ns", times.ns[state]);
  object.number("switches", static_cast<int64_t>(times.switches));
  object.number("wakeups", static_cast<int64_t>(times.wakeups));
  object.number("wakeup_latency_ns", times.total_latency_ns);
  object.list("worst_wakeups", times.worst_latencies, [](Object& member, const auto& latency) {
    member.number("ns", latency.ns);
    member.number("woken_ns", latency.woken_ns);
    member.number("cpu", latency.cpu);
  });
}

}  // namespace

void put_json_explanation(Output& output, const analysis::Explanation& explanation,
                          analysis::StackTable& stacks) {
  Object top(output);
  top.list("spans", explanation.spans, [&](Object& object, const analysis::ExplainedSpan& explained) {
    object.text("name", explained.name);
    Object fields(object.key("fields"));
    for (const analysis::SpanField& field : explained.fields)
      put_json_value(fields.key(field.name), field.value());
    fields.close();
    object.number("begin_ns", explained.span.begin_ns);
    object.number("duration_ns", explained.span.duration_ns());
    if (explained.is_unfinished) object.boolean("unfinished", true);
    if (explained.is_tail_call) object.boolean("tail_call", true);
    if (explained.can_be_suspended) object.boolean("suspendable", true);
    add_thread(object, explained.thread);
    if (explained.span.tid != explained.span.end_tid) object.number("begin_tid", explained.span.tid);
    add_parts(object, explained.parts, stacks);
  });
  top.list("kinds", explanation.kinds, add_kind);
  top.list("threads", explanation.threads, add_thread_times);
  top.number("events", static_cast<int64_t>(explanation.events));
  top.key("lost").put_unsigned(explanation.lost);
  top.number("unpaired", static_cast<int64_t>(explanation.unpaired));
  top.key("notes").put('[');
  const std::vector<std::string> notes = describe_shortfalls(explanation);
  for (const std::string& note : notes) {
    if (&note != notes.data()) output.put(',');
    put_json_string(output, note);
  }
  output.put(']');
  top.close();
}

}  // namespace weft::present
