#include "present/explain/spans.hpp"

#include <fmt/core.h>

#include "base/units.hpp"
#include "present/text/values.hpp"

namespace weft::present {
namespace {

std::string describe_finished(const SpanKind& kind) {
  const auto time = [&](int64_t ns) {
    return (kind.tail_calls != 0 ? "at least " : "") + format_duration(ns);
  };
  if (kind.is_partial)
    return fmt::format("{}, max {}", format_count_of(kind.count, "kept slow span"), time(kind.max_ns));
  if (kind.count == 1) return "1 span, " + time(kind.max_ns);
  return fmt::format("{}, median {}, p99 {}, max {}", format_count_of(kind.count, "span"),
                     time(kind.median_ns), time(kind.p99_ns), time(kind.max_ns));
}

}  // namespace

std::string describe_fields(const ExplainedSpan& span) {
  Output text;
  for (const SpanField& field : span.fields) {
    if (text.size() != 0) text.put(' ');
    // What a request or a command is comes first, and needs no name.
    if (field.name != (span.is_request ? "request" : span.processes.empty() ? "" : "command"))
      text.put(field.name + '=');
    const Type type = {.kind = field.kind, .bits = 64, .base = field.base};
    field.kind == Kind::string ? text.put(field.text)
                               : put_text_value(text, Value::number(field.kind, field.bits, &type));
  }
  if (text.size() == 0) {
    text.put("at ");
    text.put_seconds(span.begin_ns);
    text.truncate(text.size() - 3);
  }
  return std::string(text.view());
}

std::string describe_durations(const SpanKind& kind) {
  if (kind.count == 0) return format_count_of(kind.unfinished, "unfinished span");
  return describe_finished(kind) +
         (kind.unfinished != 0 ? fmt::format("; {} more unfinished", format_count(kind.unfinished)) : "");
}

std::string_view describe_caveat(const ExplainedSpan& span) {
  if (span.can_be_suspended) {
    return "These can be suspended while their thread does other work. That time is unknown, as is all of "
           "one that changed threads.";
  }
  if (span.is_request || span.goroutine != 0) return {};
  if (span.crosses_threads())
    return "These pass between threads. The time is that of the thread that ended each.";
  if (span.is_unfinished && span.is_keyed) {
    return "An unfinished one has the time of the thread that began it, unless others like it pass between "
           "threads.";
  }
  return {};
}

}  // namespace weft::present
