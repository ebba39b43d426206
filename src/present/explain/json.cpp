#include "present/explain/json.hpp"

#include "analysis/explain/part_traits.hpp"
#include "present/crashes/json.hpp"
#include "present/events/stacks.hpp"
#include "present/explain/notes.hpp"
#include "present/explain/places.hpp"

namespace weft::present {
namespace {

class ExplanationWriter {
 public:
  ExplanationWriter(Output& output, const Explanation& explanation)
      : json_(output), explanation_(explanation) {}

  void write() {
    json_.begin_object();
    if (explanation_.crash) write_crash(json_.key("crash"), *explanation_.crash);
    json_.key("spans").objects(explanation_.spans, [this](const ExplainedSpan& span) { write_span(span); });
    json_.key("kinds").objects(explanation_.kinds, [this](const SpanKind& kind) { write_kind(kind); });
    json_.key("threads").objects(explanation_.threads,
                                 [this](const ThreadTimes& times) { write_times(times); });
    json_.member("events", explanation_.events);
    json_.member("lost", explanation_.lost);
    json_.member("unpaired", explanation_.unpaired);
    if (explanation_.threshold_ns) {
      json_.member("keep_slower_than_ns", explanation_.threshold_ns);
      json_.member("omitted", explanation_.omitted);
      json_.member("counted_begin_ns", explanation_.counted_begin_ns);
      json_.member("counted_end_ns", explanation_.counted_end_ns);
    }
    if (!explanation_.unpaired_traffic.empty()) {
      json_.key("unpaired_traffic").objects(explanation_.unpaired_traffic, [this](const auto& traffic) {
        json_.member("reason", traffic.reason);
        if (traffic.port != 0) json_.member("port", traffic.port);
      });
    }
    json_.key("notes").array(describe_notes(explanation_));
    json_.end_object();
  }

 private:
  void member_unless_empty(std::string_view key, std::string_view text) {
    if (!text.empty()) json_.member(key, text);
  }

  void write_thread(const ThreadInfo& thread) {
    json_.member("tid", thread.tid);
    if (thread.pid != 0) json_.member("pid", thread.pid);
    json_.member("comm", thread.comm);
  }

  void write_span(const ExplainedSpan& span) {
    member_unless_empty("name", span.name);
    json_.key("fields").object([&] {
      for (const SpanField& field : span.fields) json_.member(field.name, field.value());
    });
    json_.member("begin_ns", span.begin_ns);
    json_.member("duration_ns", span.duration_ns());
    if (span.is_unfinished) json_.member("unfinished", true);
    if (span.is_tail_call) json_.member("tail_call", true);
    if (span.can_be_suspended) json_.member("suspendable", true);
    write_thread(span.thread);
    if (span.goroutine != 0) json_.member("goroutine", span.goroutine);
    if (span.crosses_threads()) json_.member("begin_tid", span.begin_tid);
    write_parts(span.parts);
    if (!span.processes.empty())
      json_.key("processes").objects(span.processes, [this](const ProcessTimes& times) {
        write_process(times);
      });
  }

  void write_process(const ProcessTimes& times) {
    json_.member("pid", times.process.pid);
    if (times.parent_pid != 0) json_.member("parent", times.parent_pid);
    json_.member("command", times.process.command);
    json_.member("begin_ns", times.begin_ns);
    json_.member("duration_ns", times.end_ns - times.begin_ns);
    json_.member("cpu_ns", times.cpu_ns);
    if (times.is_critical) json_.member("critical_ns", times.critical_ns);
  }

  void write_request(const RequestInfo& request) {
    member_unless_empty("name", request.kind);
    member_unless_empty("request", request.name);
    member_unless_empty("peer", request.peer);
    json_.member("count", request.count);
    if (request.is_same_client) json_.member("same_client", true);
  }

  /// `function` takes the place of the stack's own.
  void write_call_stack(StackId id, bool is_sample, std::string_view function = {}) {
    const CallStack& stack = explanation_.stacks.at(id);
    write_frames(json_.key("stack"), stack.user);
    if (const StackFrame* const frame = stack.place || is_sample ? sampled_frame(stack) : nullptr)
      member_unless_empty("function", function.empty() ? frame->function : function);
    if (!stack.kernel.empty()) write_frames(json_.key("kernel_stack"), stack.kernel);
  }

  void write_function(const FunctionTime& function) {
    member_unless_empty("function", function.name);
    member_unless_empty("caller", function.caller);
    json_.member("ns", function.ns);
    member_unless_empty("callee", function.callee);
    if (!function.callee.empty()) json_.member("callee_ns", function.callee_ns);
    if (function.typical_ns) json_.member("typical_ns", function.typical_ns);
  }

  void write_parts(const std::vector<Part>& parts) {
    json_.key("parts").objects(parts, [this](const Part& part) { write_part(part); });
  }

  void write_part(const Part& part) {
    json_.member("state", name_of(part.state));
    json_.member("ns", part.ns);
    json_.member("cause", name_of(part.cause));
    json_.member("count", part.count);
    member_unless_empty("syscall", part.syscall);
    member_unless_empty("channel", part.channel_operation);
    member_unless_empty("file", part.file);
    member_unless_empty("peer", part.peer);
    member_unless_empty("variable", part.variable);
    if (part.quota && !part.quota->cgroup.empty()) {
      json_.member("cgroup", part.quota->cgroup);
      json_.member("quota_ns", part.quota->quota_ns);
      json_.member("period_ns", part.quota->period_ns);
    }
    member_unless_empty("interrupt", name_of(part.interrupt));
    if (part.is_interrupted) json_.member("by_signal", true);
    if (part.cpu >= 0) json_.member("cpu", part.cpu);
    if (part.is_cpu_idle) json_.member("cpu_idle", true);
    if (part.samples != 0) json_.member("samples", part.samples);
    if (part.page_faults != 0) json_.member("page_faults", part.page_faults);
    if (part.is_parked) json_.member("parked", true);
    const CallStack& stack = explanation_.stacks.at(part.stack);
    if (const analysis::IdleIn idle = analysis::idle_in(part, stack); idle != analysis::IdleIn::nothing)
      json_.member("idle", idle == analysis::IdleIn::pool ? "pool" : "event_loop");
    if (part.cause == Cause::interrupts)
      member_unless_empty("handler", analysis::interrupt_handler_of(stack));
    if (part.process) {
      json_.member("pid", part.process->pid);
      json_.member("command", part.process->command);
    }
    const bool is_queued = part.cause == Cause::queued;
    write_call_stack(part.stack, is_queued || part.state == ThreadState::running,
                     is_queued ? part.within : "");
    if (!is_queued) member_unless_empty("within", part.within);
    if (part.state == ThreadState::running || !part.functions.empty())
      json_.key("functions").objects(part.functions, [this](const FunctionTime& function) {
        write_function(function);
      });
    if (part.queue_length != 0) {
      json_.key("queued_behind").begin_object();
      write_thread(part.queued_behind);
      json_.member("waiters", part.queue_length);
      json_.end_object();
    }
    if (!part.other && !part.request) return;
    json_
        .key(std::string_view(is_queued                            ? "behind"
                              : part.cause == Cause::upstream      ? "upstream"
                              : part.state == ThreadState::blocked ? "waker"
                                                                   : "preempted_by"))
        .object([&] {
          if (part.request) write_request(*part.request);
          if (part.other) write_other_thread(part);
        });
  }

  void write_other_thread(const Part& part) {
    write_thread(*part.other);
    if (part.other_goroutine != 0) json_.member("goroutine", part.other_goroutine);
    json_.member("recorded", part.other->is_recorded);
    if (part.is_cpu_shared || part.holders != Holders::one) json_.member("among_others", true);
    write_call_stack(part.other_stack, part.state != ThreadState::blocked, part.within);
    if (!part.meanwhile.empty()) write_parts(part.meanwhile);
  }

  void write_statistics(const auto& spans) {
    json_.member("count", spans.count);
    json_.member("median_ns", spans.median_ns);
    json_.member("p99_ns", spans.p99_ns);
    json_.member("max_ns", spans.max_ns);
  }

  void write_period(const SpanPeriod& period) {
    json_.member("begin_ns", period.begin_ns);
    json_.member("end_ns", period.end_ns);
    write_statistics(period);
  }

  void write_kind(const SpanKind& kind) {
    member_unless_empty("name", kind.name);
    write_statistics(kind);
    if (kind.tail_calls != 0) json_.member("tail_calls", kind.tail_calls);
    if (kind.unfinished != 0) json_.member("unfinished", kind.unfinished);
    if (explanation_.threshold_ns) {
      json_.member("slow", kind.slow);
      json_.member("kept", kind.kept);
    }
    if (kind.is_partial) json_.member("partial", true);
    if (!kind.requests.empty()) {
      json_.key("requests").objects(kind.requests, [this](const RequestStatistics& some) {
        json_.member("request", some.name);
        write_statistics(some);
      });
    }
    if (!kind.over_time.empty())
      json_.key("over_time").objects(kind.over_time, [this](const SpanPeriod& period) {
        write_period(period);
      });
    json_.key("histogram").objects(histogram(kind, 1), [this](const DurationBucket& bucket) {
      json_.member("from_ns", bucket.from_ns);
      json_.member("to_ns", bucket.to_ns);
      json_.member("count", bucket.count);
    });
  }

  void write_times(const ThreadTimes& times) {
    write_thread(times.thread);
    for (size_t state = 0; state < thread_state_count; ++state)
      json_.member(std::string(name_of(static_cast<ThreadState>(state))) + "_ns", times.ns[state]);
    json_.member("switches", times.switches);
    json_.member("wakeups", times.wakeups);
    json_.member("wakeup_latency_ns", times.total_latency_ns);
    json_.key("worst_wakeups").objects(times.worst_latencies, [this](const ThreadTimes::Latency& latency) {
      json_.member("ns", latency.ns);
      json_.member("woken_ns", latency.woken_ns);
      json_.member("cpu", latency.cpu);
    });
  }

  JsonWriter json_;
  const Explanation& explanation_;
};

}  // namespace

void put_json_explanation(Output& output, const Explanation& explanation) {
  ExplanationWriter(output, explanation).write();
  output.end_line();
}

}  // namespace weft::present
