#include "formats/ctf/stream/source.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>

#include "base/descriptor.hpp"
#include "formats/ctf/decode/decoder.hpp"

namespace weft::ctf {
namespace {

class FileSource : public Source {
 public:
  FileSource(const std::string& given_path, const struct stat& status) : inode_(status.st_ino) {
    path = given_path;
    size = status.st_size;
    std::error_code error;
    absolute_path_ = std::filesystem::absolute(path, error);
  }

  size_t read(uint64_t offset, std::span<std::byte> into) const override {
    const Descriptor file(::open(absolute_path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat status{};
    if (!file || ::fstat(file.get(), &status) != 0) return 0;
    size_t done = 0;
    while (done < into.size() && status.st_ino == inode_) {
      const ssize_t count =
          ::pread(file.get(), &into[done], into.size() - done, static_cast<off_t>(offset + done));
      if (count == 0) break;
      if (count < 0 && errno != EINTR) return done;
      done += std::max<ssize_t>(count, 0);
    }
    errno = ESTALE;  // The file has been replaced, or has shrunk.
    return done;
  }

 private:
  std::string absolute_path_;
  ino_t inode_;
};

}  // namespace

std::unique_ptr<Source> file_source(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return nullptr;
  return std::make_unique<FileSource>(path, status);
}

std::span<const std::byte> Window::load(const Source& source, uint64_t offset, size_t size) {
  size = std::min<uint64_t>(size, source.size - std::min(offset, source.size));
  // Free the memory that one huge event needed.
  constexpr size_t max_spare_bytes = size_t{1} << 20;
  if (!bytes_ || size > capacity_ || capacity_ - size > max_spare_bytes) {
    bytes_ = std::make_unique_for_overwrite<std::byte[]>(size + slack_bytes);
    capacity_ = size;
  }
  source_ = &source;
  offset_ = offset;
  size_ = source.read(offset, {bytes_.get(), size});
  error_ = size_ < size ? errno : 0;
  is_at_end_ = size_ < size || offset + size >= source.size;
  std::memset(bytes_.get() + size_, 0, slack_bytes);
  return {bytes_.get(), size_};
}

}  // namespace weft::ctf
