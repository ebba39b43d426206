#include "formats/perfdata/input.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include "base/error.hpp"
#include "formats/perfdata/limits.hpp"

namespace weft::perfdata {

File::File(std::string path)
    : path_(std::move(path)), descriptor_(::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (!descriptor_) {
    const int code = errno;
    throw errno_error(code, fmt::format("cannot open the trace '{}'", path_),
                      code == EACCES ? "ask its owner for access, or use sudo" : "");
  }
  measure();
}

File::File(std::string path, Descriptor unpacked)
    : path_(std::move(path)), descriptor_(std::move(unpacked)), is_unpacked_(true) {
  measure();
}

void File::measure() {
  struct stat status{};
  if (::fstat(descriptor_.get(), &status) != 0 || !S_ISREG(status.st_mode)) return;
  size_ = status.st_size;
  modified_ = status.st_mtim;
  version_ = fmt::format("{} {} {} {}.{} {}", status.st_dev, status.st_ino, size_, status.st_ctim.tv_sec,
                         status.st_ctim.tv_nsec, path_);
}

size_t File::read(uint64_t offset, void* to, size_t size) const {
  size_t done = 0;
  while (done < size && offset < size_) {
    const ssize_t count = ::pread(descriptor_.get(), static_cast<char*>(to) + done, size - done,
                                  static_cast<off_t>(offset + done));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) break;
    done += count;
  }
  return done;
}

std::string File::section(uint64_t offset, uint64_t size) const {
  if (size > max_section_bytes || offset > size_ || size > size_ - offset) return {};
  std::string bytes(size, '\0');
  return read(offset, bytes.data(), size) == size ? bytes : std::string();
}

}  // namespace weft::perfdata
