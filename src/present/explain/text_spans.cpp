#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/units.hpp"
#include "present/explain/notes.hpp"
#include "present/explain/parts.hpp"
#include "present/explain/places.hpp"
#include "present/explain/spans.hpp"
#include "present/explain/text.hpp"
#include "present/explain/text_charts.hpp"
#include "present/text/escapes.hpp"

namespace weft::present {
namespace {

/// A part gets a line if the span is at most this many times as long.
constexpr int64_t least_part_share = 20;
constexpr size_t most_parts_of_cause = 3;
/// Of kinds, and of the names of requests, however few spans are explained.
constexpr size_t least_listed_count = 10;
/// Longer fields get a line of their own.
constexpr size_t widest_fields = 28;
constexpr size_t usual_duration_width = 10, cause_width = 11;
constexpr std::string_view at_least = "at least ";

/// The width of escaped text, which is valid UTF-8.
size_t width_of(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

class SpanPrinter {
 public:
  SpanPrinter(Output& output, const Explanation& explanation, ExplanationStyle style, size_t fields_width,
              size_t duration_width)
      : output_(output),
        explanation_(explanation),
        style_(style),
        fields_width_(fields_width),
        duration_width_(duration_width) {}

  void put(const ExplainedSpan& explained) {
    const std::string fields = escaped(put_plain, describe_fields(explained));
    const int64_t duration_ns = explained.duration_ns();
    output_.put("  " + fields);
    const bool fits = width_of(fields) <= fields_width_;
    if (!fits) output_.put("\n  ");
    output_.put_spaces(fields_width_ - (fits ? width_of(fields) : 0));
    output_.put(fmt::format(
        "{:>{}}", std::string(explained.has_least_duration() ? at_least : "") + format_duration(duration_ns),
        duration_width_));
    is_on_first_line_ = true;
    int64_t rest_ns = duration_ns;
    const int64_t least_ns = style_.has_stacks ? 0 : duration_ns / least_part_share;
    for (const CauseTime& cause : group_by_cause(explained.parts)) {
      if (cause.ns < least_ns && !is_on_first_line_) break;
      put_cause(cause, least_ns);
      rest_ns -= cause.ns;
    }
    if (rest_ns > least_ns) put_line("other", nullptr, format_duration(rest_ns) + " in shorter parts");
    if (explained.is_unfinished) put_line("", nullptr, "unfinished: the trace does not have its end");
    if (explained.is_tail_call)
      put_line("", nullptr, "up to a tail call: the function that it jumped to went on");
    if (is_on_first_line_) output_.end_line();
    put_text_processes(output_, explained);
  }

 private:
  void put_cause(const CauseTime& cause, int64_t least_ns) {
    int64_t rest_ns = cause.ns;
    size_t shown = 0;
    for (const Part* part : cause.parts) {
      if (shown != 0 && !style_.has_stacks && (part->ns < least_ns || shown == most_parts_of_cause)) break;
      put_part(*part);
      rest_ns -= part->ns;
      ++shown;
    }
    if (rest_ns > least_ns)
      put_line("", nullptr,
               fmt::format("and {} in {}", format_duration(rest_ns),
                           format_count_of(cause.parts.size() - shown, "more such part")));
  }

  void put_line(std::string_view cause, const char* colour, std::string_view text) {
    output_.put_spaces(is_on_first_line_ ? 2 : 4 + fields_width_ + duration_width_);
    is_on_first_line_ = false;
    const std::string column = fmt::format("{:{}}", cause, cause_width);
    output_.put(style_.has_colour && colour != nullptr ? fmt::format("\033[{}m{}\033[m", colour, column)
                                                       : column);
    put_plain(output_, text);
    output_.end_line();
  }

  void put_part(const Part& part) {
    constexpr const char* colours[thread_state_count] = {"1;32", "1;33", "1;31", "2"};
    std::string_view cause = name_of(part.cause);
    for (const std::string& line : describe_part(part, explanation_)) {
      put_line(cause, colours[static_cast<size_t>(part.state)], line);
      cause = {};
    }
    if (!style_.has_stacks) return;
    put_stack(part.stack);
    if (!part.other || part.other_stack == no_stack) return;
    put_line("", nullptr,
             fmt::format("  {} was in", part.other_goroutine != 0 ? describe_waker(part) : part.other->comm));
    put_stack(part.other_stack);
  }

  void put_stack(StackId id) {
    const CallStack& stack = explanation_.stacks.at(id);
    for (const StackFrame& frame : stack.kernel)
      put_line("", nullptr, fmt::format("    {} [kernel]", describe_frame(frame)));
    for (const StackFrame& frame : stack.user) put_line("", nullptr, "    " + describe_frame(frame));
  }

  Output& output_;
  const Explanation& explanation_;
  ExplanationStyle style_;
  size_t fields_width_, duration_width_;
  bool is_on_first_line_ = false;
};

void put_request_names(Output& output, const SpanKind& kind, size_t top) {
  if (kind.requests.size() < 2) return;
  output.put_line(fmt::format("\n  {:>12}{:>10}{:>10}{:>10}  request", "count", "median", "p99", "max"));
  for (const RequestStatistics& some : std::span(kind.requests).first(std::min(kind.requests.size(), top))) {
    output.put_line(fmt::format("  {:>12}{:>10}{:>10}{:>10}  {}", format_count(some.count),
                                format_duration(some.median_ns), format_duration(some.p99_ns),
                                format_duration(some.max_ns), escaped(put_plain, some.name)));
  }
  if (kind.requests.size() > top)
    output.put_line(fmt::format("  and {} more; --top shows them", format_count(kind.requests.size() - top)));
}

}  // namespace

void put_text_spans(Output& output, const Explanation& explanation, const ExplanationStyle& style) {
  // Every kind with an explained span is among the first.
  const size_t top = std::max({style.top_threads, explanation.spans.size(), least_listed_count});
  const std::span<const SpanKind> kinds = explanation.kinds;
  for (const SpanKind& kind : kinds.first(std::min(kinds.size(), top))) {
    const bool is_first = &kind == explanation.kinds.data();
    if (!is_first) output.end_line();
    output.put(fmt::format(fmt::runtime(style.has_colour ? "\033[1m{}\033[m" : "{}"),
                           escaped(put_plain, kind.name)));
    output.put("   " + describe_durations(kind) + (is_first ? "; " + describe_losses(explanation) : ""));
    output.end_line();
    if (kind.count > 1 && !kind.is_partial) put_histogram(output, kind);
    if (!kind.over_time.empty()) put_over_time(output, kind);
    put_request_names(output, kind, top);

    size_t fields_width = 0;
    std::vector<const ExplainedSpan*> spans;
    for (const ExplainedSpan& span : explanation.spans) {
      if (span.name != kind.name) continue;
      spans.push_back(&span);
      const size_t width = width_of(escaped(put_plain, describe_fields(span)));
      if (width <= widest_fields) fields_width = std::max(fields_width, width);
    }
    if (!spans.empty() && kind.count > 1 && !kind.is_partial) output.end_line();
    std::set<std::string_view> caveats;
    size_t duration_width = usual_duration_width;
    for (const ExplainedSpan* span : spans) {
      const std::string_view caveat = describe_caveat(*span);
      if (!caveat.empty() && caveats.insert(caveat).second) output.put(fmt::format("  {}\n", caveat));
      if (span->has_least_duration()) duration_width = usual_duration_width + at_least.size();
    }
    SpanPrinter printer(output, explanation, style, fields_width, duration_width);
    for (const ExplainedSpan* span : spans) printer.put(*span);
  }
  if (kinds.size() > top) {
    output.put_line(fmt::format("\nAnd {}, none slower than {}; --span picks them, and --top shows more.",
                                format_count_of(kinds.size() - top, "more kind"),
                                format_duration(kinds[top].max_ns)));
  }
}

}  // namespace weft::present
