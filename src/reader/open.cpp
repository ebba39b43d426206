#include "reader/open.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "formats/ctf/open.hpp"
#include "formats/perfdata/perfdata.hpp"
#include "formats/tracedat/tracedat.hpp"

namespace weft::reader {
namespace {

/// The formats whose traces are single files, in the order that they are tried. Folders are CTF's.
constexpr model::FileFormat file_formats[] = {
    tracedat::file_format,
    perfdata::file_format,
};

/// What to do with a file that is in none of them.
std::string remedy_for(const std::string& path) {
  std::array<char, 8> start{};
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  const std::string_view magic(start.data(),
                               std::max<ssize_t>(::read(file.get(), start.data(), start.size()), 0));
  for (const std::string_view packed : {"\x1f\x8b", "\x28\xb5\x2f\xfd", "\3757zXZ", "BZh", "PK\3\4"}) {
    if (magic.starts_with(packed)) return "it is compressed; unpack it first";
  }
  return "name a trace.dat file, or the folder of a CTF trace";
}

/// For a file that lies below the folder that the user named. Null if it is no trace.
std::unique_ptr<model::Trace> open_found_file(const std::string& path) {
  for (const model::FileFormat& format : file_formats) {
    if (format.is_found_by_name(path) && format.has_signature(path)) return format.open(path);
  }
  return nullptr;
}

}  // namespace

std::unique_ptr<model::Trace> open_growing(const std::string& path) { return ctf::open_live(path); }

std::vector<std::unique_ptr<model::Trace>> open_path(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) {
    const int code = errno;
    throw errno_error(code, fmt::format("cannot open the trace '{}'", path),
                      code == EACCES
                          ? "ask its owner for access, or use sudo"
                          : "name a trace.dat file or a CTF folder, or make a trace with 'weft record'");
  }
  if (S_ISDIR(status.st_mode)) return ctf::open(path, open_found_file);
  if (const auto folder = ctf::folder_of_metadata(path)) return ctf::open(*folder, open_found_file);
  for (const model::FileFormat& format : file_formats) {
    if (!format.has_signature(path)) continue;
    std::vector<std::unique_ptr<model::Trace>> traces;
    traces.push_back(format.open(path));
    return traces;
  }
  throw Error(EINVAL, fmt::format("'{}' is not a trace", path), {}, remedy_for(path));
}

}  // namespace weft::reader
