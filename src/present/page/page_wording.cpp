#include "present/page/page_wording.hpp"

#include <fmt/core.h>

#include "analysis/spans/span_fields.hpp"
#include "base/units.hpp"
#include "model/meaning.hpp"
#include "present/explain/notes.hpp"
#include "present/explain/places.hpp"
#include "present/explain/spans.hpp"
#include "present/text/escapes.hpp"
#include "present/text/values.hpp"

namespace weft::present {
namespace {

std::string thread_on_page(int64_t tid, int64_t time_ns, const analysis::Survey& survey) {
  return describe_thread(tid, survey.names.at(tid, time_ns));
}

std::string thread_on_page(const ThreadInfo& thread, const analysis::Survey& survey) {
  return thread_on_page(thread.tid, thread.birth_ns, survey);
}

}  // namespace

std::string shown(std::string_view text, size_t max_bytes) {
  if (text.size() <= max_bytes) return plain(text);
  while (max_bytes > 0 && (text[max_bytes] & 0xc0) == 0x80) --max_bytes;
  return plain(text.substr(0, max_bytes)) + "…";
}

std::string describe_event(std::string_view name, const Event& event, int32_t syscall) {
  if (syscall != analysis::no_syscall) {
    const std::string call = analysis::syscall_name(syscall);
    const Field* const returned = model::meaning_of(event.type()).result;
    const Value result = returned != nullptr ? event.value(*returned) : Value();
    return result.has_value() ? fmt::format("{} returns {}", call, static_cast<int64_t>(result.bits()))
                              : call + " is called";
  }
  Output text;
  text.put(name);
  if (std::string message; event.append_message(message)) {
    text.put(' ' + message);
  } else if (const model::Meaning& meaning = model::meaning_of(event.type());
             meaning.is_span() && meaning.is_of_request()) {
    ExplainedSpan request = {.begin_ns = event.time_ns(), .is_request = true};
    analysis::copy_span_fields(event, request.fields);
    text.put(' ' + describe_fields(request));
  } else {
    for (const Field& field : event.type().fields) {
      const Value value = event.value(field);
      text.put(' ');
      text.put(field.name);
      text.put('=');
      value.kind() == Kind::string ? text.put(value.text()) : put_text_value(text, value);
    }
  }
  return std::string(text.view().substr(0, max_event_bytes + 1));
}

std::string describe_stretch(const analysis::Lane::Stretch& stretch) {
  const std::string cpu = stretch.cpu >= 0 ? fmt::format("CPU {}", stretch.cpu) : "a CPU";
  switch (stretch.state) {
    case analysis::State::running:
      return "on " + cpu;
    case analysis::State::runnable:
      if (stretch.throttled_ns != 0)
        return fmt::format("throttled by a CPU quota for {}", format_duration(stretch.throttled_ns));
      if (stretch.is_preempted) return "preempted on " + cpu;
      // That is the CPU that it got, which need not be the one that it was queued on.
      return stretch.cpu >= 0 ? "runnable, then on " + cpu : "runnable";
    case analysis::State::blocked:
      if (stretch.is_unborn) return "not started yet";
      return stretch.syscall == analysis::no_syscall
                 ? "blocked"
                 : "blocked in " + analysis::syscall_name(stretch.syscall);
    default:
      return "unknown";
  }
}

std::string describe_wake(const analysis::Lane::Stretch& stretch, const analysis::Survey& survey) {
  if (stretch.waker.tid != 0)
    return (stretch.is_unborn ? "Started by " : "Woken by ") + thread_on_page(stretch.waker, survey);
  if (stretch.interrupt == Interrupt::none) return {};
  return stretch.interrupt == Interrupt::other
             ? "Woken by an interrupt"
             : fmt::format("Woken by a {} interrupt", name_of(stretch.interrupt));
}

std::string describe_cpu_wait(const Part& part, const analysis::Survey& survey) {
  if (part.quota) return format_duration(part.ns) + describe_quota(*part.quota);
  const std::string wait = fmt::format("{} waiting for CPU {}", format_duration(part.ns), part.cpu);
  if (!part.other) return wait + (part.is_cpu_idle ? ", which was idle" : ", whose holder is not known");
  return fmt::format("{}, which {}{} had", wait, thread_on_page(*part.other, survey),
                     part.is_cpu_shared ? " or others" : "");
}

std::string describe_move(const analysis::SlowWakeup& wakeup) {
  if (!wakeup.moved_unseen()) return {};
  return fmt::format("It was queued on CPU {}, and the trace does not say when it moved to CPU {}.",
                     wakeup.queues.back().cpu, wakeup.latency.cpu);
}

std::string describe_crossing(const analysis::Lane::Scope& span, const analysis::Survey& survey) {
  if (span.tid == span.end_tid) return {};
  return fmt::format("It begins on {} and ends on {}", thread_on_page(span.tid, span.begin_ns, survey),
                     thread_on_page(span.end_tid, span.end_ns, survey));
}

std::string describe_trace(const PageContents& contents) {
  const uint64_t length_ns = static_cast<uint64_t>(contents.survey.last_ns) - contents.survey.first_ns;
  return fmt::format("{}{} · {}", format_count_of(contents.explanation.events, "event"),
                     length_ns != 0 ? " in " + format_duration(length_ns) : "",
                     describe_losses(contents.explanation));
}

}  // namespace weft::present
