#include "convert/sources.hpp"

#include <algorithm>
#include <cstring>

#include "analysis/kept_detail.hpp"
#include "analysis/schedule/coverage.hpp"
#include "base/files.hpp"
#include "formats/known_events/known_events.hpp"
#include "model/encoding.hpp"
#include "model/stopped.hpp"
#include "reader/merger.hpp"
#include "reader/traces.hpp"

namespace weft::convert {
namespace {

bool has_kernel_stacks(const model::Trace& trace) {
  return std::ranges::any_of(trace.event_types,
                             [](const EventType& type) { return type.roles.kernel_stack.type != nullptr; });
}

void append_lines(std::string& text, std::string_view lines) {
  text += lines;
  if (!text.empty() && !text.ends_with('\n')) text += '\n';
}

/// For a trace that was recorded with --keep-slower-than.
void state_kept_detail(const Job& job, Environment& environment) {
  if (job.reader.traces().size() > 1) {
    throw Error(EINVAL, "a trace that was recorded with --keep-slower-than cannot be merged with another",
                "the result could not say whose events are omitted when",
                "convert each by itself; the reading commands take several traces");
  }
  const analysis::KeptDetail kept = analysis::read_kept_detail(job.reader).at(0);
  environment.emplace_back(model::threshold_entry, std::to_string(kept.threshold_ns.value_or(0)));
  const reader::Selection& selection = job.selection;
  if (!selection.picks_events() && selection.pids.empty() && !kept.stretches.contains(selection.begin_ns))
    environment.emplace_back(model::first_detail_entry,
                             model::detail_names[static_cast<size_t>(model::Detail::all)]);

  std::string_view counts = environment_entry(job.reader.traces()[0].environment, model::span_counts_entry);
  if (counts.empty() && (selection.begin_ns != INT64_MIN || selection.end_ns != INT64_MAX))
    counts = model::cut_counts;
  for (const EventType* type : job.reader.event_types()) {
    if (model::role_of(*type) == model::Role::span_counts &&
        (selection.filters_type(*type) || !selection.pids.empty()))
      counts = model::filtered_counts;
  }
  if (!counts.empty()) environment.emplace_back(model::span_counts_entry, counts);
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
          name.starts_with("tracer_") ||
          (name.starts_with("weft_") && name != model::stopped_entry && name != model::epoch_entry);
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
  if (analysis::threshold_ns_of(job.reader)) state_kept_detail(job, environment);
  std::optional<model::SwitchCoverage> coverage = analysis::common_coverage(job.reader);
  if (!coverage) return environment;
  coverage->narrow(job.range.begin_ns, job.range.end_ns);
  for (const EventType* type : job.reader.event_types()) {
    const model::Meaning& meaning = model::meaning_of(*type);
    if ((meaning.is_switch() || meaning.is_wake()) && job.selection.filters_type(*type))
      coverage->begin_ns = INT64_MAX;
  }
  known_events::state_coverage(*coverage, environment);
  return environment;
}

side_files::Files merged_stack_files(const Reader& reader) {
  side_files::Files files;
  for (size_t index = 0; index < reader.traces().size(); ++index) {
    const model::Trace& trace = reader::trace_of(reader, index);
    const std::unique_ptr<model::CodeSource> code = trace.open_code();
    if (!code) continue;
    for (model::Mapping& mapping : code->read_mappings()) {
      mapping.since_ns = std::max<int64_t>(
          reader::shift_time(static_cast<int64_t>(mapping.since_ns), reader.traces()[index].offset_ns), 0);
      side_files::add_mapping(files, mapping);
    }
    for (const uint64_t pid : code->jit_processes()) side_files::add_jit_map(files, pid, code->jit_map(pid));
    side_files::add_frames(files, code->frame_table());
    if (!has_kernel_stacks(trace)) continue;
    for (const std::string& table : code->read_kernel_symbols()) side_files::add_kernel_symbols(files, table);
  }
  return files;
}

std::map<std::string, std::string> stored_binaries(const Reader& reader) {
  std::map<std::string, std::string> paths;
  for (size_t index = 0; index < reader.traces().size(); ++index) {
    const std::unique_ptr<model::CodeSource> code = reader::trace_of(reader, index).open_code();
    const std::string folder = code ? code->binaries_folder() : "";
    if (folder.empty()) continue;
    for (const std::string& identity : list_folder(folder))
      paths.emplace(identity, (folder + '/').append(identity));
  }
  return paths;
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
  // One that is no context only repeats another field.
  return is_addresses && type.find(field.name) != nullptr ? &field : nullptr;
}

bool is_stack(const EventType& type, const Field& context) {
  return std::ranges::any_of(stack_kinds, [&](const StackKind& kind) {
    return context.name == (type.roles.*kind.role).name && stack_field(type, kind) != nullptr;
  });
}

void omit_overwritten(const Job& job) {
  for (const TraceInfo& trace : job.reader.traces()) {
    for (const TraceInfo::Overwritten& source : trace.overwritten)
      job.omissions.count("event", "the recorder overwrote them, and the output does not say so") +=
          source.events;
  }
}

void omit_unkept(const Job& job) {
  for (const analysis::KeptDetail& kept : analysis::read_kept_detail(job.reader)) {
    job.omissions.count(
        "event", "the recorder omitted them between slow spans, so the output is right only around those") +=
        kept.omitted_events;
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
