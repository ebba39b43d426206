#include "present/explain/parts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "analysis/explain/part_traits.hpp"
#include "base/units.hpp"
#include "model/python_frames.hpp"
#include "present/explain/phrases.hpp"
#include "present/explain/places.hpp"
#include "present/explain/requests.hpp"

namespace weft::present {
namespace {

/// A function or another thread's part is named if it has at least 1/least_share of the time.
constexpr int64_t least_share = 10;
/// A long chain of wakers is shortened to this many links at each end.
constexpr size_t links_at_each_end = 3;

/// Samples are too coarse to make the last few percent worth a mention.
bool is_nearly_all(int64_t ns, int64_t total_ns) { return ns * least_share >= total_ns * (least_share - 1); }

std::string describe_callee(const FunctionTime& function) {
  if (function.callee.empty() || function.callee_ns * least_share < 2 * function.ns) return {};
  if (is_nearly_all(function.callee_ns, function.ns)) return ", calling " + function.callee;
  return fmt::format(", {} of it in {}", format_duration(function.callee_ns), function.callee);
}

std::string describe_function(const FunctionTime& function, int64_t ns, const Explanation& explanation) {
  const std::string place = describe_place(explanation, function);
  std::string text =
      format_duration(ns) + (place.empty() ? " in the kernel" : place) + describe_callee(function);
  if (function.typical_ns == 0) return text + "; not seen in typical spans";
  return function.typical_ns ? text + "; typically " + format_duration(*function.typical_ns) : text;
}

std::string count_faults(const Part& part) {
  return "about " + format_count_of(part.page_faults, "page fault");
}

std::string describe_interrupt(const Part& part, const Explanation& explanation) {
  const std::string_view handler = analysis::interrupt_handler_of(explanation.stacks.at(part.stack));
  return handler.empty() ? "" : fmt::format(", such as {}", handler);
}

std::vector<std::string> describe_running(const Part& part, const Explanation& explanation) {
  if (part.cause == Cause::faults)
    return {fmt::format("{}{}, taking {}", format_duration(part.ns),
                        describe_sampled_place(explanation, part.stack), count_faults(part))};
  if (part.cause == Cause::interrupts)
    return {format_duration(part.ns) + " while its CPU served interrupts" +
            describe_interrupt(part, explanation)};
  if (part.functions.empty())
    return {format_duration(part.ns) + (part.samples != 0 ? ", with too few samples to say where" : "")};
  if (is_nearly_all(part.functions[0].ns, part.ns))
    return {describe_function(part.functions[0], part.ns, explanation) +
            (part.samples == 1 ? " (from one sample)" : "")};
  std::vector<std::string> lines = {format_duration(part.ns) +
                                    (part.within.empty() ? "" : " in " + part.within) + ", of which"};
  for (const FunctionTime& function : part.functions) {
    if (function.ns * least_share < part.ns && lines.size() > 1) break;
    lines.push_back(describe_function(function, function.ns, explanation));
  }
  return lines;
}

/// Where another thread ran, with the time there unless that is all of `total_ns`.
std::string describe_hottest(const Part& running, int64_t total_ns, const Explanation& explanation) {
  if (running.functions.empty()) return describe_sampled_place(explanation, running.stack);
  if (!running.within.empty() && !is_nearly_all(running.functions[0].ns, running.ns)) {
    return fmt::format(" in {}, {} of it{}", running.within, format_duration(running.functions[0].ns),
                       describe_place(explanation, running.functions[0]));
  }
  std::string place = describe_place(explanation, running.functions[0]);
  if (place.empty() || is_nearly_all(running.functions[0].ns, total_ns)) return place;
  return fmt::format(" {} of it{}", format_duration(running.functions[0].ns), place);
}

std::string describe_cpu_user(const Part& part, const Explanation& explanation) {
  const std::string cpu = part.cpu >= 0 ? fmt::format("CPU {}", part.cpu) : "a CPU";
  if (part.is_cpu_idle) return fmt::format(" for {}, which was idle", cpu);
  if (!part.other) return fmt::format(" for {}", cpu);
  if (part.is_cpu_shared)
    return fmt::format(" by other programs, among them {}, on {}", describe_thread(*part.other), cpu);
  const std::string place =
      part.meanwhile.empty() ? "" : describe_hottest(part.meanwhile[0], part.ns, explanation);
  return fmt::format(" by {}{} on {}", describe_thread(*part.other), place.empty() ? "" : "," + place + ",",
                     cpu);
}

bool is_await(const Part& part, const Explanation& explanation) {
  const std::vector<StackFrame>& frames = explanation.stacks.at(part.stack).user;
  return !frames.empty() && frames[0].symbol == model::python_await_frame;
}

/// " in fetch (shop.py:7) from price, in poll"
std::string describe_call(const Part& part, const Explanation& explanation) {
  using analysis::IdleIn;
  const IdleIn idle = analysis::idle_in(part, explanation.stacks.at(part.stack));
  if (idle == IdleIn::pool) return " as an idle thread of a pool";
  if (idle == IdleIn::main_event_loop) return " in an idle event loop";
  std::string text = describe_place(explanation, part.stack);
  if (idle == IdleIn::inner_event_loop) return text + ", in an idle event loop";
  if (is_await(part, explanation)) return text + ", in an await";
  // These system calls add nothing to the cause.
  const bool is_call_plain = part.syscall == "futex" || part.cause == Cause::sleep;
  if (!part.syscall.empty() && (!is_call_plain || text.empty()))
    text += (text.empty() ? " in " : ", in ") + part.syscall;
  return text;
}

std::string describe_wait(const Part& part, const Explanation& explanation) {
  if (part.is_parked) return " for an event of its own, while its thread served other requests";
  if (part.cause == Cause::gc && part.stack == no_stack && part.syscall.empty())
    return " while the world was stopped";
  if (part.cause == Cause::upstream) {
    const std::string place = describe_place(explanation, part.stack);
    return describe_upstream_call(part) + (place.empty() ? "" : ",") + place;
  }
  std::string text = describe_call(part, explanation);
  if (!part.channel_operation.empty()) text += (text.empty() ? " in " : ", in ") + part.channel_operation;
  if (!part.file.empty()) text += ", on " + part.file;
  if (!part.variable.empty()) text += ", on " + part.variable;
  if (!part.peer.empty()) text += ", with " + part.peer;
  // What interrupts a task's thread does not divide its wait.
  if (part.count > 1 && !is_await(part, explanation))
    text += fmt::format(", over {} waits", format_count(part.count));
  if (part.is_interrupted)
    return text + (part.other || part.cause == Cause::signal ? "" : ", until a signal");
  if (part.interrupt == Interrupt::timer && part.cause != Cause::sleep) text += ", until a timer fired";
  if (part.interrupt == Interrupt::network) text += ", until a packet arrived";
  if (part.interrupt == Interrupt::other && part.cause != Cause::sleep && part.cause != Cause::disk)
    text += ", until an interrupt";
  return text;
}

std::string describe_activity(const Part& part, const Explanation& explanation);

/// What the server did instead: " behind KEYS from another client, in keysCommand".
std::string describe_queued(const Part& part, const Explanation& explanation) {
  const std::string behind = describe_queue(part);
  const Part& instead = part.meanwhile.at(0);
  if (!behind.empty() && instead.cause == Cause::cpu && is_nearly_all(instead.ns, part.ns)) {
    const std::string place =
        instead.within.empty() ? describe_hottest(instead, part.ns, explanation) : " in " + instead.within;
    return behind + (place.empty() ? "" : ",") + place;
  }
  if (instead.cause == Cause::unknown) return behind.empty() ? " until its server read it" : behind;
  return fmt::format("{}{} while {} {}", behind, behind.empty() ? "" : ",", describe_thread(*part.other),
                     describe_activity(instead, explanation));
}

/// "slept 45.0 ms in refresh_cache (service.cpp:31)"
std::string describe_activity(const Part& part, const Explanation& explanation) {
  const std::string did = fmt::format(fmt::runtime(phrases_of(part).did), format_duration(part.ns));
  if (part.state == ThreadState::blocked) return did + describe_wait(part, explanation);
  if (part.cause == Cause::queued) return did + describe_queued(part, explanation);
  if (part.quota) return did + describe_quota(*part.quota);
  if (part.state == ThreadState::runnable)
    return part.other ? did + describe_cpu_user(part, explanation) : did;
  if (part.cause == Cause::interrupts) return did + describe_interrupt(part, explanation);
  if (part.cause == Cause::faults)
    return did + describe_sampled_place(explanation, part.stack) + ", taking " + count_faults(part);
  const std::string place = describe_hottest(part, part.ns, explanation);
  return did + (place.empty() || place.starts_with(" in ") ? "" : ",") + place;
}

/// For one of `part.meanwhile`. A thread keeps a request queued, but a goroutine is itself queued.
std::string describe_other_activity(const Part& part, const Part& activity, const Explanation& explanation) {
  if (part.other_goroutine == 0 || part.cause == Cause::upstream || activity.cause != Cause::queued)
    return describe_activity(activity, explanation);
  return "was queued for " + format_duration(activity.ns) + describe_queued(activity, explanation);
}

bool has_waker(const Part& part) { return part.state == ThreadState::blocked && part.other; }

/// What else the other thread did for much of a part.
void add_other_activities(const Part& part, const Explanation& explanation, std::vector<std::string>& lines) {
  for (const Part& also : std::span(part.meanwhile).subspan(1)) {
    if (also.ns * least_share < (part.cause == Cause::queued ? 1 : 2) * part.ns ||
        also.cause == Cause::unborn)
      continue;
    lines.push_back("  and " + describe_other_activity(part, also, explanation));
  }
}

/// How a wait ended, and what its waker did meanwhile.
void add_link(const Part& part, const Explanation& explanation, std::vector<std::string>& lines) {
  if (part.queue_length != 0) {
    lines.push_back(fmt::format(
        "queued behind {}{}", describe_thread(part.queued_behind),
        part.queue_length > 1 ? " and " + format_count_of(part.queue_length - 1, "more waiter") : ""));
  }
  const char* const ended = part.is_interrupted ? "ended by a signal from"
                            : is_await(part, explanation) && part.cause == Cause::future
                                ? "its event loop was woken by"
                                : phrases_of(part).ended;
  std::string& line = lines.emplace_back(fmt::format("{} {}", ended, describe_waker(part)));
  if (part.meanwhile.empty()) {
    line +=
        part.other->is_recorded ? describe_place(explanation, part.other_stack) : ", which is not recorded";
    if (part.holders == Holders::one) return;
    lines.push_back(fmt::format("  who held it is not known, as that may be just the last of several {}",
                                part.holders == Holders::readers ? "readers" : "holders"));
    return;
  }
  line += ", which " + describe_other_activity(part, part.meanwhile[0], explanation);
  add_other_activities(part, explanation, lines);
}

/// The wait that a part leads to: itself, or for a queued one that of its server. Null for none.
const Part* wait_in(const Part& part) {
  const Part& wait = part.cause == Cause::queued ? part.meanwhile.at(0) : part;
  return has_waker(wait) ? &wait : nullptr;
}

void add_chain(const Part& first, const Explanation& explanation, std::vector<std::string>& lines) {
  std::vector<const Part*> links;
  for (const Part* part = wait_in(first); part != nullptr;
       part = part->meanwhile.empty() ? nullptr : wait_in(part->meanwhile[0]))
    links.push_back(part);
  const size_t skipped = links.size() > 2 * links_at_each_end + 1 ? links.size() - 2 * links_at_each_end : 0;
  for (size_t index = 0; index < links.size(); ++index) {
    if (index == links_at_each_end && skipped != 0) {
      lines.push_back(fmt::format("and so on through {} more threads, the last of which was", skipped));
      index += skipped;
    }
    add_link(*links[index], explanation, lines);
  }
}

std::vector<std::string> describe_threads_part(const Part& part, const Explanation& explanation) {
  const std::string time = format_duration(part.ns);
  if (part.state == ThreadState::running) return describe_running(part, explanation);
  if (part.quota) return {time + describe_quota(*part.quota)};
  if (part.state == ThreadState::runnable && part.cause != Cause::queued)
    return {time + (part.other ? "" : " waiting") + describe_cpu_user(part, explanation)};
  std::vector<std::string> lines = {time + (part.cause == Cause::unborn ? " before its thread existed"
                                            : part.cause == Cause::queued
                                                ? describe_queued(part, explanation)
                                                : describe_wait(part, explanation))};
  if (!part.functions.empty())
    lines.push_back("samples show " +
                    describe_function(part.functions[0], part.functions[0].ns, explanation));
  if (part.cause == Cause::queued) add_other_activities(part, explanation, lines);
  add_chain(part, explanation, lines);
  return lines;
}

}  // namespace

std::vector<std::string> describe_part(const Part& part, const Explanation& explanation) {
  std::vector<std::string> lines = describe_threads_part(part, explanation);
  const auto has_several = [](const ExplainedSpan& span) { return span.processes.size() > 1; };
  if (!part.process || std::ranges::none_of(explanation.spans, has_several)) return lines;
  // A command's part is first of all a process's time.
  const std::string time = format_duration(part.ns);
  std::string heading = time + " in " + describe_process(*part.process);
  lines[0].erase(0, lines[0].find_first_not_of(", ", time.size()));
  if (lines[0] == "of which") heading += ", " + std::exchange(lines[0], {});
  if (lines[0].empty()) lines.erase(lines.begin());
  lines.insert(lines.begin(), std::move(heading));
  return lines;
}

}  // namespace weft::present
