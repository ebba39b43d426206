#include "reader/open.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.hpp"
#include "formats/ctf/open.hpp"

namespace weft::reader {

std::vector<std::unique_ptr<model::Trace>> open_path(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) {
    const int code = errno;
    throw errno_error(code, fmt::format("cannot open the trace '{}'", path),
                      code == EACCES
                          ? "ask its owner for access, or use sudo"
                          : "name a trace.dat file or a CTF folder, or make a trace with 'weft record'");
  }
  if (S_ISDIR(status.st_mode)) return ctf::open(path);

  const size_t slash = path.rfind('/');
  const std::string folder = slash == std::string::npos ? "." : path.substr(0, slash + 1);
  if (path.substr(slash + 1) == "metadata") return ctf::open(folder);
  throw Error(EINVAL, fmt::format("'{}' is not a trace", path), {},
              "name a trace.dat file, or the folder of a CTF trace");
}

}  // namespace weft::reader
