#include "formats/ctf/folder.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>

#include "base/error.hpp"
#include "base/plain_text.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "formats/ctf/limits.hpp"
#include "formats/ctf/stream/source.hpp"
#include "formats/ftrace/printer.hpp"
#include "formats/known_events/known_events.hpp"
#include "formats/side_files/check.hpp"
#include "model/stopped.hpp"
#include "model/stream_name.hpp"

namespace weft::ctf {
namespace {

constexpr std::string_view weft_layout = "1";
constexpr size_t max_small_file_bytes = size_t{1} << 20;
constexpr size_t max_kernel_table_bytes = size_t{64} << 20;

std::string read_metadata(const Source& source) {
  if (source.size > max_metadata_bytes) {
    throw Error(EFBIG, fmt::format("'{}' is too large", source.path),
                fmt::format("the limit for CTF metadata is {}", format_size(max_metadata_bytes)));
  }
  std::string bytes(source.size, '\0');
  if (source.read(0, std::as_writable_bytes(std::span(bytes))) != bytes.size()) {
    const int code = errno;
    throw errno_error(code, fmt::format("cannot read '{}'", source.path),
                      code == EACCES ? "ask its owner for access, or use sudo" : "");
  }
  return bytes;
}

/// Empty if the file is missing.
std::optional<std::string> read_side_file(const std::string& folder, std::string_view name,
                                          size_t max_bytes) {
  const std::unique_ptr<Source> source = file_source(fmt::format("{}/weft/{}", folder, name));
  if (!source) return std::nullopt;
  if (source->size > max_bytes) return "";
  std::string bytes(source->size, '\0');
  bytes.resize(source->read(0, std::as_writable_bytes(std::span(bytes))));
  return plain_text(std::move(bytes));
}

}  // namespace

Error unusable_metadata(const std::string& folder, const Error& cause) {
  return {cause.code(), fmt::format("cannot use '{}/metadata'", folder), cause.problem(),
          "a CTF trace cannot be read without its metadata; check that the file was copied whole"};
}

Metadata load_metadata(const std::string& folder, std::string& text) {
  const std::unique_ptr<Source> source = file_source(folder + "/metadata");
  if (!source) {
    throw Error(ENOENT, fmt::format("'{}' is not a trace's folder", folder),
                "it has no file named 'metadata'");
  }
  std::string bytes = read_metadata(*source);
  Metadata metadata;
  try {
    text = metadata_text(std::move(bytes));
    metadata = parse_metadata(text);
  } catch (const Error& error) {
    throw unusable_metadata(folder, error);
  }
  if (const std::string_view layout = metadata.environment_entry("weft_layout");
      !layout.empty() && layout != weft_layout) {
    throw Error(ENOTSUP, fmt::format("'{}' was written by a newer weft", folder),
                fmt::format("its layout is version {}, and this weft reads version {}", layout, weft_layout),
                "upgrade weft to read it");
  }
  return metadata;
}

std::string read_small_side_file(const std::string& folder, std::string_view name) {
  return read_side_file(folder, name, max_small_file_bytes).value_or("");
}

bool is_marked_complete(const std::string& folder) {
  return ::access((folder + "/weft/complete").c_str(), F_OK) == 0;
}

SourceList::SourceList(const std::string& folder) {
  std::istringstream lines(read_small_side_file(folder, "sources"));
  // A line that is cut short or damaged would hide events.
  for (std::string line; std::getline(lines, line) && !lines.eof();) {
    std::istringstream words(line);
    std::string source;
    std::vector<uint64_t> ids;
    words >> source;
    for (uint64_t id = 0; !words.eof() && words >> id;) ids.push_back(id);
    if (words) ids_by_source_[source] = std::move(ids);
  }
}

const std::vector<uint64_t>* SourceList::find(std::string_view path) const {
  const model::StreamName name = model::parse_stream_name(path);
  if (name.source.empty() || name.holds_losses) return nullptr;
  const auto found = ids_by_source_.find(name.source);
  return found != ids_by_source_.end() ? &found->second : nullptr;
}

void attach_printers(model::Trace& trace) {
  ftrace::attach_printers(trace, [folder = trace.info.path](const std::string& name) {
    return read_side_file(folder, name, max_kernel_table_bytes);
  });
}

void check_side_files(model::Trace& trace) {
  side_files::TableUse use;
  for (const EventType& type : trace.event_types) {
    use.stack_symbols |= type.roles.kernel_stack.type != nullptr;
    const ftrace::EventFormat* const format = ftrace::message_source_of(type).format;
    if (format == nullptr) continue;
    use.message_symbols |= ftrace::may_print_symbols(*format);
    use.message_strings |= ftrace::may_print_constant_strings(*format);
  }
  for (Warning& warning : side_files::check_folder(trace.info.path + "/weft", trace.info.complete, use))
    trace.warnings.push_back(std::move(warning));
}

void read_switch_statement(model::Trace& trace) {
  TraceInfo& info = trace.info;
  if (!model::environment_entry(info.environment, known_events::switches_entry).empty()) return;
  if (const std::string line = read_small_side_file(info.path, "switches"); !trim(line).empty())
    info.environment.emplace_back(known_events::switches_entry, trim(line));
}

void read_ending(model::Trace& trace, std::string incomplete_warning) {
  TraceInfo& info = trace.info;
  info.complete = is_marked_complete(info.path);
  if (!info.complete) trace.warnings.push_back({info.path, {}, std::move(incomplete_warning)});
  if (const std::string reason = read_small_side_file(info.path, "stopped"); !trim(reason).empty())
    info.environment.emplace_back(model::stopped_entry, trim(reason));
  std::istringstream lines(read_small_side_file(info.path, "overwritten"));
  for (TraceInfo::Overwritten line; lines >> line.source >> line.events >> line.until_ns;)
    info.overwritten.push_back(line);
}

}  // namespace weft::ctf
