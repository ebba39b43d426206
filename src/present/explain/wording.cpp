#include "present/explain/wording.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.hpp"
#include "present/explain/phrases.hpp"
#include "present/text/values.hpp"

namespace weft::present {
namespace {

using analysis::Part;
using analysis::StackTable;
using analysis::State;

/// A function or another thread's part is named if it has one in this many of the time.
constexpr int64_t least_share = 10;
/// Of a longer chain of wakers, so many links are shown at each end.
constexpr size_t links_at_each_end = 3;

std::string place_of(analysis::StackId stack, StackTable& stacks, bool has_caller = true) {
  const std::vector<Frame>& frames = stacks.named(stack).user;
  const Frame* const frame = analysis::own_frame(frames);
  if (frame == nullptr) return {};
  const Frame* const caller = has_caller ? analysis::own_caller(frames, frame) : nullptr;
  return " in " + describe_frame(*frame) +
         (caller != nullptr ? " from " + analysis::short_name(*caller) : "");
}

std::string place_of(const analysis::FunctionTime& function, StackTable& stacks) {
  return place_of(function.stack, stacks, !function.caller.empty());
}

std::string name_of(const analysis::Thread& thread) {
  if (thread.tid == 0) return "a thread outside this container";
  const bool has_name = !thread.comm.empty() && thread.comm != "<...>";
  if (!has_name) return fmt::format("thread {}", std::abs(thread.tid));
  return fmt::format("{} [{}]", thread.comm, std::abs(thread.tid));
}

/// Samples are too coarse to make the last few percent worth a mention.
bool is_nearly_all(int64_t ns, int64_t total_ns) { return ns * least_share >= total_ns * (least_share - 1); }

std::string describe_callee(const analysis::FunctionTime& function) {
  if (function.callee.empty() || function.callee_ns * least_share < 2 * function.ns) return {};
  if (is_nearly_all(function.callee_ns, function.ns)) return ", calling " + function.callee;
  return fmt::format(", {} of it in {}", format_duration(function.callee_ns), function.callee);
}

std::string describe_function(const analysis::FunctionTime& function, int64_t ns, StackTable& stacks) {
  const std::string place = place_of(function, stacks);
  std::string text =
      format_duration(ns) + (place.empty() ? " in the kernel" : place) + describe_callee(function);
  if (function.typical_ns == 0) return text + "; not seen in typical spans";
  return function.typical_ns ? text + "; typically " + format_duration(*function.typical_ns) : text;
}

std::string count_faults(const Part& part) {
  return "about " + format_count_of(part.page_faults, "page fault");
}

std::vector<std::string> describe_running(const Part& part, StackTable& stacks) {
  if (part.cause == Cause::faults)
    return {fmt::format("{}{}, taking {}", format_duration(part.ns), place_of(part.stack, stacks),
                        count_faults(part))};
  if (part.functions.empty()) return {format_duration(part.ns)};
  if (is_nearly_all(part.functions[0].ns, part.ns))
    return {describe_function(part.functions[0], part.ns, stacks)};
  std::vector<std::string> lines = {format_duration(part.ns) + ", of which"};
  for (const analysis::FunctionTime& function : part.functions) {
    if (function.ns * least_share < part.ns && lines.size() > 1) break;
    lines.push_back(describe_function(function, function.ns, stacks));
  }
  return lines;
}

/// Where another thread ran, with the time there unless that is all of `total_ns`.
std::string describe_hottest(const Part& running, int64_t total_ns, StackTable& stacks) {
  if (running.functions.empty()) return place_of(running.stack, stacks);
  std::string place = place_of(running.functions[0], stacks);
  if (place.empty() || is_nearly_all(running.functions[0].ns, total_ns)) return place;
  return fmt::format(" {} of it{}", format_duration(running.functions[0].ns), place);
}

std::string describe_rival(const Part& part, StackTable& stacks) {
  const std::string cpu = part.cpu >= 0 ? fmt::format("CPU {}", part.cpu) : "a CPU";
  if (part.is_cpu_idle) return fmt::format(" for {}, which was idle", cpu);
  if (!part.other) return fmt::format(" for {}", cpu);
  if (part.has_more_rivals)
    return fmt::format(" by other programs, among them {}, on {}", name_of(*part.other), cpu);
  const std::string place =
      part.meanwhile.empty() ? "" : describe_hottest(part.meanwhile[0], part.ns, stacks);
  return fmt::format(" by {}{} on {}", name_of(*part.other), place.empty() ? "" : "," + place + ",", cpu);
}

std::string describe_wait(const Part& part, StackTable& stacks) {
  std::string text = place_of(part.stack, stacks);
  // For these the cause says as much.
  const bool is_call_plain = part.syscall == "futex" || part.cause == Cause::sleep;
  if (!part.syscall.empty() && (!is_call_plain || text.empty()))
    text += (text.empty() ? " in " : ", in ") + part.syscall;
  if (part.count > 1) text += fmt::format(", over {} waits", format_count(part.count));
  if (part.is_interrupted)
    return text + (part.other || part.cause == Cause::signal ? "" : ", until a signal");
  if (part.interrupt == Interrupt::timer && part.cause != Cause::sleep) text += ", until a timer fired";
  if (part.interrupt == Interrupt::network) text += ", until a packet arrived";
  if (part.interrupt == Interrupt::other && part.cause != Cause::sleep && part.cause != Cause::disk)
    text += ", until an interrupt";
  return text;
}

/// What follows "which".
std::string describe_activity(const Part& part, StackTable& stacks) {
  const std::string did = fmt::format(fmt::runtime(phrases_of(part.cause).did), format_duration(part.ns));
  if (part.state == State::blocked) return did + describe_wait(part, stacks);
  if (part.state == State::runnable) return part.other ? did + describe_rival(part, stacks) : did;
  if (part.cause == Cause::faults)
    return did + place_of(part.stack, stacks) + ", taking " + count_faults(part);
  const std::string place = describe_hottest(part, part.ns, stacks);
  return did + (place.empty() || place.starts_with(" in ") ? "" : ",") + place;
}

bool has_waker(const Part& part) { return part.state == State::blocked && part.other; }

/// How a wait ended, and what its waker did meanwhile.
void add_link(const Part& part, StackTable& stacks, std::vector<std::string>& lines) {
  if (part.queue_length != 0) {
    lines.push_back(fmt::format(
        "queued behind {}{}", name_of(part.queued_behind),
        part.queue_length > 1 ? " and " + format_count_of(part.queue_length - 1, "more waiter") : ""));
  }
  const char* const ended = part.is_interrupted ? "ended by a signal from" : phrases_of(part.cause).ended;
  std::string& line = lines.emplace_back(fmt::format("{} {}", ended, name_of(*part.other)));
  if (part.meanwhile.empty()) {
    line += part.other->is_recorded ? place_of(part.other_stack, stacks) : ", which is not recorded";
    if (part.holders == analysis::Holders::one) return;
    lines.push_back(fmt::format("  who held it is not known, as that may be just the last of several {}",
                                part.holders == analysis::Holders::readers ? "readers" : "holders"));
    return;
  }
  line += ", which " + describe_activity(part.meanwhile[0], stacks);
  for (const Part& also : std::span(part.meanwhile).subspan(1)) {
    if (also.ns * least_share < 2 * part.ns || also.cause == Cause::unborn) continue;
    lines.push_back("  and " + describe_activity(also, stacks));
  }
}

void add_chain(const Part& first, StackTable& stacks, std::vector<std::string>& lines) {
  std::vector<const Part*> links;
  for (const Part* part = &first; part != nullptr && has_waker(*part);
       part = part->meanwhile.empty() ? nullptr : part->meanwhile.data())
    links.push_back(part);
  const size_t skipped = links.size() > 2 * links_at_each_end + 1 ? links.size() - 2 * links_at_each_end : 0;
  for (size_t index = 0; index < links.size(); ++index) {
    if (index == links_at_each_end && skipped != 0) {
      lines.push_back(fmt::format("and so on through {} more threads, the last of which was", skipped));
      index += skipped;
    }
    add_link(*links[index], stacks, lines);
  }
}

std::string describe_finished(const analysis::SpanKind& kind) {
  const analysis::Durations& durations = kind.durations;
  const auto time = [&](int64_t ns) {
    return (kind.tail_calls != 0 ? "at least " : "") + format_duration(ns);
  };
  if (durations.count() == 1) return "1 span, " + time(durations.max_ns());
  return fmt::format("{}, median {}, p99 {}, max {}", format_count_of(durations.count(), "span"),
                     time(durations.percentile_ns(50)), time(durations.percentile_ns(99)),
                     time(durations.max_ns()));
}

}  // namespace

std::string describe_frame(const Frame& frame) {
  std::string name = analysis::short_name(frame);
  if (frame.symbol.empty())
    return fmt::format("{}+{:#x}", name, frame.module_address != 0 ? frame.module_address : frame.address);
  if (frame.file.empty()) return name;
  return fmt::format("{} ({}:{})", name, frame.file.substr(frame.file.rfind('/') + 1), frame.line);
}

std::vector<std::string> describe_part(const Part& part, StackTable& stacks) {
  const std::string time = format_duration(part.ns);
  if (part.state == State::running) return describe_running(part, stacks);
  if (part.state == State::runnable)
    return {time + (part.other ? "" : " waiting") + describe_rival(part, stacks)};
  std::vector<std::string> lines = {
      time + (part.cause == Cause::unborn ? " before its thread existed" : describe_wait(part, stacks))};
  if (!part.functions.empty())
    lines.push_back("samples show " + describe_function(part.functions[0], part.functions[0].ns, stacks));
  add_chain(part, stacks, lines);
  return lines;
}

std::string describe_fields(const analysis::ExplainedSpan& span) {
  Output text;
  for (const analysis::SpanField& field : span.fields) {
    if (text.size() != 0) text.put(' ');
    text.put(field.name);
    text.put('=');
    const Type type = {.kind = field.kind, .bits = 64, .base = field.base};
    field.kind == Kind::string ? text.put(field.text)
                               : put_text_value(text, Value::number(field.kind, field.bits, &type));
  }
  if (text.size() == 0) {
    text.put("at ");
    text.put_seconds(span.span.begin_ns);
    text.truncate(text.size() - 3);
  }
  return std::string(text.view());
}

std::string describe_durations(const analysis::SpanKind& kind) {
  if (kind.durations.count() == 0) return format_count_of(kind.unfinished, "unfinished span");
  return describe_finished(kind) +
         (kind.unfinished != 0 ? fmt::format("; {} more unfinished", format_count(kind.unfinished)) : "");
}

std::string_view describe_caveat(const analysis::ExplainedSpan& span) {
  if (span.can_be_suspended) {
    return "These can be suspended while their thread does other work. That time is unknown, as is all of "
           "one "
           "that changed threads.";
  }
  if (span.span.tid != span.span.end_tid)
    return "These pass between threads. The time is that of the thread that ended each.";
  if (span.is_unfinished && span.span.is_keyed) {
    return "An unfinished one has the time of the thread that began it, unless others like it pass between "
           "threads.";
  }
  return {};
}

std::vector<std::string> describe_shortfalls(const analysis::Explanation& explanation) {
  std::vector<std::string> notes;
  if (explanation.lost != 0 || explanation.has_uncounted_losses)
    notes.emplace_back(
        "Where events were lost, time is unknown or lacks its stack. Record with a larger --buffer.");
  if (explanation.reaches_overwritten) {
    notes.emplace_back(
        "Where the flight recorder has overwritten the kernel's events, time is unknown or lacks its stack.\n"
        "Take the snapshot sooner, as --snapshot-on does, or record with a larger --buffer.");
  }
  if (explanation.reaches_left_out) {
    notes.emplace_back(
        "This trace was converted, and time is unknown where the scheduler's events were left out or "
        "overwritten.\n"
        "If 'weft convert' was given a selection, explain the original instead.");
  }
  if (explanation.unpaired > explanation.unfinished) {
    notes.push_back(fmt::format("Left out: {} whose beginning or end is not in the trace.",
                                format_count_of(explanation.unpaired - explanation.unfinished, "span")));
  }
  const auto is_unfinished_call = [](const analysis::ExplainedSpan& span) {
    return span.is_unfinished && span.name.starts_with("probe:");
  };
  if (!explanation.has_stacks && std::ranges::any_of(explanation.spans, is_unfinished_call)) {
    notes.emplace_back(
        "Without stacks, a call that an exception or a longjmp has left can look unfinished, and longer than "
        "it was.");
  }
  if (!explanation.has_switches && !explanation.spans.empty()) {
    notes.emplace_back("The trace does not say when threads ran. Record with 'weft record --explain'.");
  } else if (explanation.has_switches && !explanation.has_wakeups && !explanation.has_stacks) {
    notes.emplace_back(
        "The trace has no wake-ups, so nobody is named as a waker, and blocked time includes the wait for a "
        "CPU\n"
        "that follows. Without privileges, time in the kernel has no function either. For those, record "
        "with\n"
        "'sudo weft record --explain'.");
  } else if (!explanation.has_stacks && !explanation.spans.empty()) {
    notes.emplace_back(
        "The trace does not say where threads waited. For that, record with 'sudo weft record --explain'.");
  }
  if (!explanation.has_spans && explanation.has_stacks) {
    notes.emplace_back(
        "No span is explained. To make one of each call of a function, record with --probe FUNCTION too;\n"
        "for where the time went, run 'weft profile' or 'weft profile --off-cpu'.");
  }
  return notes;
}

}  // namespace weft::present
