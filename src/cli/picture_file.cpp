#include "cli/picture_file.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include "base/error.hpp"
#include "cli/output_file.hpp"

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

uint64_t write_picture(const std::string& path, present::Output& standard_output,
                       const std::function<void(present::Output&)>& put) {
  if (path == "-") {
    put(standard_output);
    return 0;
  }
  present::Output picture;
  put(picture);
  OutputFile file(path);
  file.writer().write(picture.view());
  file.commit();
  return file.size_bytes();
}

}  // namespace weft::cli
