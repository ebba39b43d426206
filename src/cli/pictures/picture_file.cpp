#include "cli/pictures/picture_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "base/error.hpp"
#include "base/files.hpp"

namespace weft::cli {

void check_picture_path(const std::string& path, std::string_view extension) {
  struct stat status{};
  if (path == "-" || ::stat(path.c_str(), &status) != 0) return;
  if (S_ISDIR(status.st_mode) ||
      (S_ISREG(status.st_mode) && status.st_size != 0 && !path.ends_with(extension))) {
    throw Error(
        EEXIST, fmt::format("'{}' will not be replaced", path),
        S_ISDIR(status.st_mode) ? "it is a folder" : fmt::format("its name does not end in {}", extension),
        "give -o another path");
  }
}

uint64_t write_picture(const std::string& path, Output& standard_output,
                       const std::function<void(Output&)>& put) {
  if (path == "-") {
    put(standard_output);
    return 0;
  }
  Output picture;
  put(picture);
  // A pipe, a device or a link is written through, and not replaced.
  struct stat status{};
  const bool is_direct = ::lstat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode);
  const std::string written = is_direct ? path : fmt::format("{}.{}.part", path, ::getpid());
  const Descriptor file(
      ::open(written.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | (is_direct ? O_TRUNC : O_EXCL), 0666));
  if (file && write_all(file.get(), picture.view()) &&
      (is_direct || ::rename(written.c_str(), path.c_str()) == 0))
    return picture.size();
  const int code = errno;
  if (file && !is_direct) ::unlink(written.c_str());
  throw errno_error(code, fmt::format("cannot write '{}'", path), "give -o another path");
}

}  // namespace weft::cli
