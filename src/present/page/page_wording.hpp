#pragma once

#include "present/page/contents.hpp"

namespace weft::present {

/// The most text that is kept for an event or a span, with its fields.
constexpr size_t max_event_bytes = 160;

/// Text from a trace as the page shows it: cut at a length, and escaped as for a terminal.
std::string shown(std::string_view text, size_t max_bytes = 400);

// None of these is escaped.

/// An event on one line, or a little more than `max_event_bytes` of that.
std::string describe_event(std::string_view name, const Event& event, int32_t syscall);
/// "blocked in futex"
std::string describe_stretch(const analysis::Lane::Stretch& stretch);
/// "Woken by refresher [4242]", or nothing if that is not known.
std::string describe_wake(const analysis::Lane::Stretch& stretch, const analysis::Survey& survey);
/// "2.0 ms waiting for CPU 0, which refresher [4242] had", for a part of a slow wake-up.
std::string describe_cpu_wait(const Part& part, const analysis::Survey& survey);
/// A sentence if the thread changed CPUs at a time that is not known, and otherwise nothing.
std::string describe_move(const analysis::SlowWakeup& wakeup);
/// "It begins on main [4240] and ends on worker [4241]", or nothing for a span that ends where it begins.
std::string describe_crossing(const analysis::Lane::Scope& span, const analysis::Survey& survey);
/// "1,200 events in 1.50 s, no events lost"
std::string describe_trace(const PageContents& contents);

}  // namespace weft::present
