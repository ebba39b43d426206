#include "convert/sources.hpp"

#include <algorithm>
#include <cstring>

#include "analysis/schedule/coverage.hpp"
#include "analysis/schedule/scheduler_events.hpp"
#include "base/files.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "formats/tracedat/tracedat.hpp"
#include "model/encoding.hpp"
#include "model/stopped.hpp"
#include "reader/merger.hpp"
#include "reader/open.hpp"

namespace weft::convert {
namespace {

std::map<std::string, std::string> stack_files_of(const TraceInfo& trace) {
  if (environment_entry(trace.environment, "weft_layout").empty()) return {};
  if (trace.format.starts_with("trace.dat")) return tracedat::read_side_files(trace.path);
  std::map<std::string, std::string> files;
  const std::string folder = trace.path + "/weft/";
  for (const std::string& name : list_folder(folder + "mappings")) {
    const std::string lines = reader::read_side_file((folder + "mappings/").append(name));
    files["mappings/all"].append(lines, 0, lines.rfind('\n') + 1);
  }
  for (const std::string& name : list_folder(folder)) files.emplace(name, "");
  for (auto& [name, text] : files) {
    if (name == "stack_symbols" || name.starts_with("perf-")) text = reader::read_side_file(folder + name);
  }
  // The stacks that come from tracefs have their symbols with those of its messages.
  if (files.contains("stack_symbols") && files.contains("kallsyms"))
    files["stack_symbols"] += reader::read_side_file(folder + "kallsyms");
  return files;
}

/// Each line of a log of mappings starts with its time.
std::string shifted_mappings(std::string_view lines, int64_t offset_ns) {
  std::string shifted;
  while (!lines.empty()) {
    std::string_view line = take_until(lines, '\n');
    const auto time_ns = static_cast<int64_t>(leading_number(take_until(line, ' ')).value_or(0));
    shifted.append(std::to_string(std::max<int64_t>(reader::shift_time(time_ns, offset_ns), 0)));
    shifted.append(" ").append(line).append("\n");
  }
  return shifted;
}

void append_lines(std::string& text, std::string_view lines) {
  text += lines;
  if (!text.empty() && !text.ends_with('\n')) text += '\n';
}

}  // namespace

MergedClock::MergedClock(const Reader& reader) {
  for (const TraceInfo& trace : reader.traces()) {
    if (trace.clock.base.empty()) continue;
    if (base.empty()) {
      Clock::operator=(trace.clock);
      origin_ns = reader::shift_time(origin_ns, trace.offset_ns);
    }
    counts_from_epoch = counts_from_epoch && trace.clock.counts_from_epoch;
  }
}

Environment merged_environment(const Reader& reader) {
  Environment merged;
  for (const TraceInfo& trace : reader.traces()) {
    for (const auto& [name, value] : trace.environment) {
      const bool is_of_writer =
          name.starts_with("tracer_") || (name.starts_with("weft_") && name != model::stopped_entry);
      if (!is_of_writer && !value.empty() && environment_entry(merged, name).empty())
        merged.emplace_back(name, value);
    }
  }
  if (!std::ranges::all_of(reader.traces(), &TraceInfo::complete))
    merged.emplace_back(model::incomplete_entry, "1");
  return merged;
}

Environment result_environment(const Job& job) {
  Environment environment = merged_environment(job.reader);
  std::optional<analysis::Coverage> coverage = analysis::common_coverage(job.reader);
  if (!coverage) return environment;
  coverage->narrow(job.range.begin_ns, job.range.end_ns);
  const std::vector<analysis::SchedulerEvent> events = analysis::find_scheduler_events(job.reader);
  for (const EventType* type : job.reader.event_types()) {
    if ((events[type->index].is_switch() || events[type->index].is_wake()) && job.thins(*type))
      coverage->begin_ns = INT64_MAX;
  }
  coverage->add_to(environment);
  return environment;
}

std::map<std::string, std::string> merged_stack_files(const Reader& reader) {
  std::map<std::string, std::string> merged;
  for (const TraceInfo& trace : reader.traces()) {
    for (const auto& [name, text] : stack_files_of(trace)) {
      // A name from a trace.dat becomes a path.
      const bool is_jit_map = glob_matches("perf-*.map", name) && name.find('/') == std::string::npos;
      if (name == "mappings/all") merged[name] += shifted_mappings(text, trace.offset_ns);
      if (name == "stack_symbols" || is_jit_map) append_lines(merged[name], text);
    }
  }
  return merged;
}

std::string KernelTexts::kallsyms(Omissions& omissions) const {
  std::set<std::string> distinct;
  for (const ftrace::KernelTables* tables : tables_) distinct.insert(tables->kallsyms());
  distinct.erase("");
  if (distinct.size() > 1) {
    omissions.count(
        "table",
        "kernel symbols are merged into one, which gives wrong names if they are of different boots") +=
        distinct.size();
  }
  std::string text;
  for (const std::string& lines : distinct) append_lines(text, lines);
  return text;
}

std::string KernelTexts::printk_formats() const {
  std::string text;
  for (const ftrace::KernelTables* tables : tables_) append_lines(text, tables->printk_formats());
  return text;
}

void merge_symbols(std::string& table, const std::string& more) {
  if (::memmem(table.data(), table.size(), more.data(), more.size()) == nullptr) table += more;
}

const Field* stack_field(const EventType& type, const StackKind& kind) {
  const Field& field = type.roles.*kind.role;
  const bool is_addresses = field.type && field.type->kind == Kind::array &&
                            model::is_integer(*field.type->element) && !field.type->element->is_optional;
  return is_addresses ? &field : nullptr;
}

bool is_stack(const EventType& type, const Field& context) {
  return std::ranges::any_of(stack_kinds, [&](const StackKind& kind) {
    return context.name == kind.context && stack_field(type, kind) != nullptr;
  });
}

bool is_stack_record(const EventType& type) {
  return std::ranges::any_of(stack_kinds, [&](const StackKind& kind) { return type.name == kind.record; });
}

void omit_overwritten(const Job& job) {
  for (const TraceInfo& trace : job.reader.traces()) {
    for (const TraceInfo::Overwritten& source : trace.overwritten)
      job.omissions.count("event", "the recorder overwrote them, and the output does not say so") +=
          source.events;
  }
}

void omit_loss(const Job& job, const Loss& loss) {
  if (loss.events) {
    job.omissions.count("event", "the tracer lost them, and the output does not say so") += *loss.events;
  } else {
    ++job.omissions.count("gap", "the tracer lost events there, and the output does not say so");
  }
}

}  // namespace weft::convert
