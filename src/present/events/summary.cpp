#include "present/events/summary.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/units.hpp"
#include "model/environment.hpp"
#include "model/stopped.hpp"
#include "present/text/escapes.hpp"
#include "present/text/values.hpp"
#include "replay/log.hpp"

namespace weft::present {
namespace {

constexpr size_t max_listed_losses = 10'000;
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

/// Each field of the types with one name, once.
std::vector<const Field*> fields_of(const Summary::Tally& tally) {
  std::vector<const Field*> fields;
  std::set<std::string_view> names;
  for (const EventType* type : tally.types) {
    for (const Field& field : type->fields) {
      if (names.insert(field.name).second) fields.push_back(&field);
    }
  }
  return fields;
}

/// Writes `brackets` around the items, and commas between them.
template <class Items, class Put>
void put_json_list(Output& output, std::string_view brackets, const Items& items, Put put_item) {
  output.put(brackets[0]);
  bool is_first = true;
  for (const auto& item : items) {
    if (!std::exchange(is_first, false)) output.put(',');
    put_item(item);
  }
  output.put(brackets[1]);
}

void put_json_key(Output& output, std::string_view name) {
  put_json_string(output, name);
  output.put(':');
}

void put_json_trace(Output& output, const TraceInfo& trace) {
  const auto quoted = [](std::string_view text) {
    return text.empty() ? "null" : escaped(put_json_string, text);
  };
  output.put(fmt::format(R"({{"path":{},"format":{},"clock":{},"offset_ns":{},"complete":{},"environment":)",
                         quoted(trace.path), quoted(trace.format), quoted(trace.clock.base), trace.offset_ns,
                         trace.complete));
  put_json_list(output, "{}", trace.environment, [&](const auto& entry) {
    put_json_key(output, entry.first);
    put_json_string(output, entry.second);
  });
  output.put('}');
}

}  // namespace

void LossTotal::add(const Loss& loss) {
  events += loss.events.value_or(0);
  packets += loss.packets;
  uncounted += !loss.events && loss.packets == 0 ? 1 : 0;
}

std::string LossTotal::describe() const {
  std::vector<std::string> parts;
  if (events != 0) parts.push_back(format_count_of(events, "event"));
  if (packets != 0) parts.push_back(format_count_of(packets, "packet"));
  if (uncounted != 0)
    parts.push_back(fmt::format("an unknown number of events in {}", format_count_of(uncounted, "place")));
  std::string text;
  for (const std::string& part : parts) text += (text.empty() ? "" : " and ") + part;
  return text.empty() ? "nothing" : text;
}

Summary::Summary(Reader& reader) : traces(reader.traces()) {
  reader.follow_losses([this](const Loss& loss) {
    lost.add(loss);
    if (++loss_count <= max_listed_losses) first_losses.push_back(loss);
  });
  std::vector<uint64_t> counts(reader.event_types().size());
  int64_t earliest_ns = INT64_MAX;
  int64_t latest_ns = INT64_MIN;
  reader.iterate([&](const Event& event) {
    ++counts[event.type().index];
    if (!event.type().has_time) return;
    earliest_ns = std::min(earliest_ns, event.time_ns());
    latest_ns = std::max(latest_ns, event.time_ns());
  });
  if (earliest_ns <= latest_ns) {
    first_ns = earliest_ns;
    last_ns = latest_ns;
  }
  for (const EventType* type : reader.event_types()) {
    if (counts[type->index] == 0) continue;
    events += counts[type->index];
    by_name[type->name].count += counts[type->index];
    by_name[type->name].types.push_back(type);
  }
  is_complete =
      std::all_of(traces.begin(), traces.end(), [](const TraceInfo& trace) { return trace.complete; });
  for (const TraceInfo& trace : traces) {
    if (!replay::Log::exists_in(trace.path)) continue;
    const replay::Log log(trace.path);
    instructions += log.instruction_count();
    is_complete = is_complete && !log.is_damaged();
  }
}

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
  put_row(output, "lost", summary.lost.describe());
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
  for (const TraceInfo& trace : summary.traces) {
    for (const TraceInfo::Overwritten& part : trace.overwritten) {
      put_row(output, "let go",
              fmt::format("{} of {}, overwritten by design up to {}", format_count_of(part.events, "event"),
                          part.source, seconds(part.until_ns)));
    }
  }

  std::vector<std::pair<std::string, Summary::Tally>> rows(summary.by_name.begin(), summary.by_name.end());
  std::sort(rows.begin(), rows.end(), [](const auto& left, const auto& right) {
    return std::tie(right.second.count, left.first) < std::tie(left.second.count, right.first);
  });
  if (!rows.empty()) output.end_line();
  for (const auto& [name, tally] : rows) {
    const size_t width = format_count(rows[0].second.count).size();
    put_plain(output, fmt::format("{:>{}}  {}", format_count(tally.count), width, name));
    output.end_line();
    if (!with_fields) continue;
    for (const Field* field : fields_of(tally)) {
      put_plain(output, fmt::format("{:{}}    {}: {}", "", width, field->name, describe_type(*field->type)));
      output.end_line();
    }
  }
}

void put_json_summary(Output& output, const Summary& summary, bool with_fields) {
  output.put(fmt::format(
      R"({{"events":{},"lost":{},"lost_packets":{},"uncounted_losses":{},"complete":{},"first_ns":)",
      summary.events, summary.lost.events, summary.lost.packets, summary.lost.uncounted,
      summary.is_complete));
  put_json_number(output, summary.first_ns);
  output.put(R"(,"last_ns":)");
  put_json_number(output, summary.last_ns);
  uint64_t overwritten = 0;
  for (const TraceInfo& trace : summary.traces) {
    for (const TraceInfo::Overwritten& part : trace.overwritten) overwritten += part.events;
  }
  output.put(fmt::format(R"(,"overwritten":{},"counts":)", overwritten));
  put_json_list(output, "{}", summary.by_name, [&](const auto& entry) {
    put_json_key(output, entry.first);
    output.put_unsigned(entry.second.count);
  });
  output.put(fmt::format(R"(,"instructions":{},"losses":)", summary.instructions));
  put_json_list(output, "[]", summary.first_losses, [&](const Loss& loss) {
    output.put('{');
    put_json_loss(output, loss);
    output.put('}');
  });
  output.put(R"(,"traces":)");
  put_json_list(output, "[]", summary.traces, [&](const TraceInfo& trace) { put_json_trace(output, trace); });
  if (with_fields) {
    output.put(R"(,"fields":)");
    put_json_list(output, "{}", summary.by_name, [&](const auto& entry) {
      put_json_key(output, entry.first);
      put_json_list(output, "{}", fields_of(entry.second), [&](const Field* field) {
        put_json_key(output, field->name);
        put_json_string(output, describe_type(*field->type));
      });
    });
  }
  output.put('}');
  output.end_line();
}

}  // namespace weft::present
