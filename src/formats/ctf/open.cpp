#include "formats/ctf/open.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/files.hpp"
#include "formats/ctf/folder.hpp"
#include "formats/ctf/limits.hpp"
#include "formats/ctf/stray_files.hpp"
#include "formats/ctf/trace.hpp"
#include "formats/known_events/known_events.hpp"

namespace weft::ctf {
namespace {

/// A trace whose metadata has been parsed, but not yet compiled.
struct ParsedTrace {
  std::string folder;
  std::string text;
  Metadata metadata;
  std::vector<std::unique_ptr<Source>> sources;
};

class Finder {
 public:
  void search(const std::string& folder, unsigned depth, bool is_in_trace) {
    struct stat status{};
    if (::stat(folder.c_str(), &status) != 0) return;
    if (S_ISREG(status.st_mode) && !is_in_trace) other_files.push_back(folder);
    if (!S_ISDIR(status.st_mode)) return;
    if (!visited_.emplace(status.st_dev, status.st_ino).second) return;
    if (::access(folder.c_str(), R_OK | X_OK) != 0) {
      failures.emplace_back(folder, errno_error(errno, fmt::format("cannot read '{}'", folder),
                                                "ask its owner for access, or use sudo"));
      return;
    }
    std::vector<std::string> names = list_folder(folder);
    std::erase_if(names, [](const std::string& name) { return name.starts_with('.'); });
    if (file_source(folder + "/metadata")) {
      try {
        add_trace(folder, names);
      } catch (const Error& error) {
        failures.emplace_back(folder, error);
      }
      std::erase(names, "weft");
      is_in_trace = true;
    }
    if (depth == max_folder_depth) return;
    for (const std::string& name : names) search(fmt::format("{}/{}", folder, name), depth + 1, is_in_trace);
  }

  std::vector<ParsedTrace> traces;
  std::vector<std::string> other_files;
  std::vector<std::pair<std::string, Error>> failures;

 private:
  void add_trace(const std::string& folder, const std::vector<std::string>& names) {
    ParsedTrace found{.folder = folder};
    // A running tracer declares an event before it writes one, so the streams' sizes are taken first.
    for (const std::string& name : names) {
      if (name == "metadata") continue;
      if (auto source = file_source(fmt::format("{}/{}", folder, name)))
        found.sources.push_back(std::move(source));
    }
    found.metadata = load_metadata(folder, found.text);
    remove_stray_files(found.metadata, found.sources);
    const auto earlier = std::find_if(traces.begin(), traces.end(),
                                      [&](const ParsedTrace& other) { return are_chunks(other, found); });
    if (earlier == traces.end()) return traces.push_back(std::move(found));
    std::move(found.sources.begin(), found.sources.end(), std::back_inserter(earlier->sources));
    if (found.text.size() > earlier->text.size()) {
      earlier->text = std::move(found.text);
      earlier->metadata = std::move(found.metadata);
    }
  }

  /// Whether two folders are chunks of one rotated session. Each chunk has the metadata as it was when the
  /// chunk was closed.
  static bool are_chunks(const ParsedTrace& one, const ParsedTrace& other) {
    return !one.metadata.uuid.empty() && one.metadata.uuid == other.metadata.uuid &&
           (one.text.starts_with(other.text) || other.text.starts_with(one.text));
  }

  std::set<std::pair<dev_t, ino_t>> visited_;
};

BufferSizes buffer_sizes_for(const std::vector<ParsedTrace>& traces) {
  size_t files = 1;
  for (const ParsedTrace& found : traces) files += found.sources.size();
  BufferSizes sizes;
  for (; files > 64 && sizes.records > 16; files /= 2) sizes = {sizes.window_bytes / 2, sizes.records / 2};
  return sizes;
}

std::unique_ptr<model::Trace> compile(ParsedTrace& found, BufferSizes sizes) {
  auto trace = std::make_unique<Trace>(found.folder, std::move(found.metadata));
  trace->add_streams(std::move(found.sources), sizes);
  if (known_events::is_written_by_weft(trace->info.environment)) {
    trace->set_stream_types(SourceList(found.folder));
    read_switch_statement(*trace);
    read_ending(*trace, "the recording was cut short, or is still running");
    attach_printers(*trace);
    check_side_files(*trace);
  }
  known_events::declare(*trace);
  return trace;
}

}  // namespace

std::optional<std::string> folder_of_metadata(const std::string& path) {
  const size_t slash = path.rfind('/');
  if (path.substr(slash + 1) != "metadata") return {};
  return slash == std::string::npos ? "." : path.substr(0, slash + 1);
}

std::vector<std::unique_ptr<model::Trace>> open(const std::string& folder, OpenFile open_file) {
  Finder finder;
  finder.search(folder.substr(0, std::max<size_t>(folder.find_last_not_of('/') + 1, 1)), 0, false);
  const BufferSizes sizes = buffer_sizes_for(finder.traces);
  std::vector<std::unique_ptr<model::Trace>> traces;
  for (ParsedTrace& found : finder.traces) {
    try {
      traces.push_back(compile(found, sizes));
    } catch (const Error& error) {
      finder.failures.emplace_back(found.folder, unusable_metadata(found.folder, error));
    }
  }
  // A link such as latest.dat leads to a file that is there under its own name too.
  std::set<std::optional<std::string>> opened;
  for (const std::string& path : finder.other_files) {
    try {
      std::unique_ptr<model::Trace> trace = open_file(path);
      if (trace && opened.insert(real_path(path)).second) traces.push_back(std::move(trace));
    } catch (const Error& error) {
      finder.failures.emplace_back(path, error);
    }
  }
  if (traces.empty() && !finder.failures.empty()) throw Error(finder.failures[0].second);
  if (traces.empty()) {
    throw Error(
        ENOENT, fmt::format("'{}' holds no trace", folder),
        "no folder in or below it has a file named 'metadata', a trace.dat named *.dat, or a perf.data",
        "name a trace's file, or a folder above a trace");
  }
  for (const auto& [path, error] : finder.failures) {
    traces[0]->warnings.push_back(
        {path, {}, fmt::format("left out: {}: {}", error.problem(), error.cause()), true});
  }
  return traces;
}

}  // namespace weft::ctf
