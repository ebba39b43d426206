#include "reader/open.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/plain_text.hpp"
#include "formats/ctf/open.hpp"
#include "formats/ftrace/printer.hpp"
#include "formats/tracedat/tracedat.hpp"

namespace weft::reader {
namespace {

/// What to do with a file that is no trace.dat.
std::string remedy_for(const std::string& path) {
  std::array<char, 8> start{};
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  const std::string_view magic(start.data(),
                               std::max<ssize_t>(::read(file.get(), start.data(), start.size()), 0));
  if (magic == "PERFILE2")
    return fmt::format("it is perf's; convert it with: perf data convert -i {0} --to-ctf {0}.ctf", path);
  for (const std::string_view packed : {"\x1f\x8b", "\x28\xb5\x2f\xfd", "\3757zXZ", "BZh", "PK\3\4"}) {
    if (magic.starts_with(packed)) return "it is compressed; unpack it first";
  }
  return "name a trace.dat file, or the folder of a CTF trace";
}

/// The name counts too, as trace-cmd and weft keep the previous recording beside a new one, as NAME.dat.old.
std::unique_ptr<model::Trace> open_found_file(const std::string& path) {
  const bool is_named_so = path.ends_with(".dat") || path.ends_with(".DAT");
  return is_named_so && tracedat::has_signature(path) ? tracedat::open(path) : nullptr;
}

std::vector<std::unique_ptr<model::Trace>> open_folder(const std::string& path) {
  std::vector<std::unique_ptr<model::Trace>> traces = ctf::open(path, open_found_file);
  for (const auto& trace : traces) attach_printers(*trace);
  return traces;
}

}  // namespace

std::string read_side_file(const std::string& path) {
  constexpr off_t max_bytes = off_t{64} << 20;
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  return status.st_size == 0 || status.st_size > max_bytes ? "" : plain_text(read_file(path).value_or(""));
}

void attach_printers(model::Trace& trace) {
  if (trace.side_folder.empty()) return;
  ftrace::attach_printers(trace, [folder = trace.side_folder + '/'](const std::string& name) {
    return read_side_file(folder + name);
  });
}

std::vector<std::unique_ptr<model::Trace>> open_path(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) {
    const int code = errno;
    throw errno_error(code, fmt::format("cannot open the trace '{}'", path),
                      code == EACCES
                          ? "ask its owner for access, or use sudo"
                          : "name a trace.dat file or a CTF folder, or make a trace with 'weft record'");
  }
  if (S_ISDIR(status.st_mode)) return open_folder(path);

  const size_t slash = path.rfind('/');
  const std::string folder = slash == std::string::npos ? "." : path.substr(0, slash + 1);
  if (path.substr(slash + 1) == "metadata") return open_folder(folder);
  if (tracedat::has_signature(path)) {
    std::vector<std::unique_ptr<model::Trace>> traces;
    traces.push_back(tracedat::open(path));
    return traces;
  }
  throw Error(EINVAL, fmt::format("'{}' is not a trace", path), {}, remedy_for(path));
}

}  // namespace weft::reader
