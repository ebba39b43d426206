#include "reader/open.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/error.hpp"
#include "formats/archive/unpacked.hpp"
#include "formats/chrome_json/chrome_json.hpp"
#include "formats/ctf/open.hpp"
#include "formats/ftrace_text/ftrace_text.hpp"
#include "formats/perfdata/perfdata.hpp"
#include "formats/perfetto/perfetto.hpp"
#include "formats/tracedat/tracedat.hpp"

namespace weft::reader {
namespace {

/// The formats whose traces are single files, in the order that they are tried. Folders are CTF's.
constexpr model::FileFormat file_formats[] = {
    tracedat::file_format,    perfdata::file_format,    perfetto::file_format,
    chrome_json::file_format, ftrace_text::file_format,
};

/// For a file that lies below the folder that the user named. Null if it is no trace.
std::unique_ptr<model::Trace> open_found_file(const std::string& path) {
  for (const model::FileFormat& format : file_formats) {
    if (format.is_found_by_name(path) && format.has_signature(path)) return format.open(path);
  }
  return nullptr;
}

/// Null if it is no trace.
std::unique_ptr<model::Trace> open_file(const std::string& path) {
  for (const model::FileFormat& format : file_formats) {
    if (format.has_signature(path)) return format.open(path);
  }
  return nullptr;
}

std::vector<std::unique_ptr<model::Trace>> open_contents(const archive::Unpacked& unpacked) {
  if (unpacked.files.size() == 1) return open_path(unpacked.top);
  try {
    return ctf::open(unpacked.top, open_found_file);
  } catch (const Error& error) {
    if (error.code() != ENOENT) throw;
  }
  // Somebody has chosen what to pack, so if no file has a trace's usual name, any may be one.
  return ctf::open(unpacked.top, open_file);
}

}  // namespace

std::vector<std::unique_ptr<model::Trace>> open_unpacked(const archive::Unpacked& unpacked) {
  try {
    std::vector<std::unique_ptr<model::Trace>> traces = open_contents(unpacked);
    std::vector<Warning>& warnings = traces[0]->warnings;
    warnings.insert(warnings.begin(), unpacked.warnings.begin(), unpacked.warnings.end());
    for (const std::unique_ptr<model::Trace>& trace : traces)
      trace->info.complete &= std::ranges::none_of(unpacked.warnings, &Warning::is_damage);
    return traces;
  } catch (const Error& error) {
    const auto damage = std::ranges::find_if(unpacked.warnings, &Warning::is_damage);
    if (damage != unpacked.warnings.end())
      throw Error(EBADMSG, fmt::format("cannot read any event from '{}'", unpacked.name), damage->message,
                  "copy it again");
    throw Error(error.code(), unpacked.shown(error.problem()), unpacked.shown(error.cause()),
                unpacked.shown(error.remedy()));
  }
}

std::unique_ptr<model::Trace> open_growing(const std::string& path) { return ctf::open_live(path); }

std::vector<std::unique_ptr<model::Trace>> open_path(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) {
    const int code = errno;
    throw errno_error(code, fmt::format("cannot open the trace '{}'", path),
                      code == EACCES ? "ask its owner for access, or use sudo"
                                     : "name a trace's file or folder, or make a trace with 'weft record'");
  }
  if (S_ISDIR(status.st_mode)) return ctf::open(path, open_found_file);
  if (const auto folder = ctf::folder_of_metadata(path)) return ctf::open(*folder, open_found_file);
  std::vector<std::unique_ptr<model::Trace>> traces;
  if (traces.emplace_back(open_file(path))) return traces;
  throw Error(EINVAL, fmt::format("'{}' is not a trace", path),
              S_ISREG(status.st_mode) && status.st_size == 0 ? "it is empty" : "",
              "name a trace.dat or perf.data file, a Perfetto trace, Chrome's JSON, ftrace's text, or the "
              "folder of a CTF trace");
}

}  // namespace weft::reader
