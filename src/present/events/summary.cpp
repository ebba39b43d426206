#include "present/events/summary.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/units.hpp"
#include "model/environment.hpp"
#include "model/stopped.hpp"
#include "present/events/losses.hpp"
#include "present/text/values.hpp"

namespace weft::present {
namespace {

using analysis::Summary;

constexpr size_t max_text_losses = 5;

std::string seconds(int64_t time_ns) {
  Output output;
  output.put_seconds(time_ns);
  return std::string(output.view());
}

void put_row(Output& output, std::string_view heading, std::string_view text) {
  put_plain(output, fmt::format("{:<10}{}", heading, text));
  output.end_line();
}

std::string describe_trace(const TraceInfo& trace) {
  std::string text = fmt::format("{} ({}", trace.path, trace.format);
  for (const std::string_view wanted : {"tracer_name", "hostname", "kernel_release"}) {
    for (const auto& [name, value] : trace.environment) {
      if (name == wanted) text += ", " + value;
    }
  }
  text += trace.clock.base.empty() ? ", no clock" : fmt::format(", {} clock", trace.clock.base);
  if (trace.offset_ns != 0) text += fmt::format(", moved by {} s", seconds(trace.offset_ns));
  return text + (trace.complete ? ")" : ", incomplete)");
}

void write_trace(JsonWriter& json, const TraceInfo& trace) {
  json.key("path").text_or_null(trace.path);
  json.key("format").text_or_null(trace.format);
  json.key("clock").text_or_null(trace.clock.base);
  json.member("offset_ns", trace.offset_ns);
  json.member("complete", trace.complete);
  json.key("environment").object([&] {
    for (const auto& [name, value] : trace.environment) json.member(name, value);
  });
}

}  // namespace

void put_text_summary(Output& output, const Summary& summary, bool with_fields) {
  for (const TraceInfo& trace : summary.traces) {
    put_row(output, "trace", describe_trace(trace));
    const std::string_view reason = model::environment_entry(trace.environment, model::stopped_entry);
    if (!reason.empty()) put_row(output, "stopped", fmt::format("early, as {}", reason));
  }
  put_row(output, "events", format_count(summary.events));
  if (summary.instructions != 0)
    put_row(output, "code", format_count_of(summary.instructions, "instruction"));
  if (summary.first_ns) {
    put_row(output, "time",
            fmt::format("{} to {} ({})", seconds(*summary.first_ns), seconds(*summary.last_ns),
                        format_duration(static_cast<uint64_t>(*summary.last_ns) - *summary.first_ns)));
  }
  put_row(output, "lost", describe_amount(summary.lost));
  for (size_t index = 0; index < std::min(summary.first_losses.size(), max_text_losses); ++index) {
    const Loss& loss = summary.first_losses[index];
    put_row(output, "",
            fmt::format("  {} from {} to {}{}", describe_amount(loss), seconds(loss.begin_ns),
                        seconds(loss.end_ns), loss.cpu ? fmt::format(" on CPU {}", *loss.cpu) : ""));
  }
  if (summary.loss_count > max_text_losses) {
    put_row(output, "",
            fmt::format("  and in {}", format_count_of(summary.loss_count - max_text_losses, "more place")));
  }
  if (summary.threshold_ns) {
    put_row(output, "omitted",
            fmt::format("{}, by design: detail was kept only around spans slower than {}",
                        format_count_of(summary.omitted, "event"), format_duration(*summary.threshold_ns)));
  }
  for (const TraceInfo& trace : summary.traces) {
    for (const TraceInfo::Overwritten& part : trace.overwritten) {
      put_row(output, "let go",
              fmt::format("{} of {}, overwritten by design up to {}", format_count_of(part.events, "event"),
                          part.source, seconds(part.until_ns)));
    }
  }

  std::vector<std::pair<std::string, Summary::EventTotal>> rows(summary.by_name.begin(),
                                                                summary.by_name.end());
  std::sort(rows.begin(), rows.end(), [](const auto& left, const auto& right) {
    return std::tie(right.second.count, left.first) < std::tie(left.second.count, right.first);
  });
  if (!rows.empty()) output.end_line();
  for (const auto& [name, total] : rows) {
    const size_t width = format_count(rows[0].second.count).size();
    put_plain(output, fmt::format("{:>{}}  {}", format_count(total.count), width, name));
    output.end_line();
    if (!with_fields) continue;
    for (const Field* field : total.fields()) {
      put_plain(output, fmt::format("{:{}}    {}: {}", "", width, field->name, describe_type(*field->type)));
      output.end_line();
    }
  }
}

void put_json_summary(Output& output, const Summary& summary, bool with_fields) {
  JsonWriter json(output);
  json.begin_object();
  json.member("events", summary.events);
  json.member("lost", summary.lost.events);
  json.member("lost_packets", summary.lost.packets);
  json.member("uncounted_losses", summary.lost.uncounted);
  json.member("complete", summary.is_complete);
  json.member("first_ns", summary.first_ns);
  json.member("last_ns", summary.last_ns);
  json.member("overwritten", summary.overwritten);
  if (summary.threshold_ns) json.member("omitted", summary.omitted);
  json.key("counts").object([&] {
    for (const auto& [name, total] : summary.by_name) json.member(name, total.count);
  });
  json.member("instructions", summary.instructions);
  json.key("losses").objects(summary.first_losses, [&](const Loss& loss) { write_loss(json, loss); });
  json.key("traces").objects(summary.traces, [&](const TraceInfo& trace) { write_trace(json, trace); });
  if (with_fields) {
    json.key("fields").begin_object();
    for (const auto& [name, total] : summary.by_name) {
      json.key(name).begin_object();
      for (const Field* field : total.fields()) json.member(field->name, describe_type(*field->type));
      json.end_object();
    }
    json.end_object();
  }
  json.end_object();
  output.end_line();
}

}  // namespace weft::present
