#include "formats/tracedat/input.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/units.hpp"
#include "formats/tracedat/limits.hpp"

namespace weft::tracedat {
namespace {

constexpr size_t window_bytes = 4096;
constexpr size_t max_name_bytes = 4096;

}  // namespace

File::File(std::string path)
    : path_(std::move(path)), descriptor_(::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  struct stat status{};
  if (!descriptor_ || ::fstat(descriptor_.get(), &status) != 0) {
    const int code = errno;
    throw errno_error(code, fmt::format("cannot open '{}'", path_),
                      code == EACCES ? "ask its owner for access, or use sudo" : "");
  }
  if (!S_ISREG(status.st_mode)) {
    throw Error(ESPIPE, fmt::format("cannot read '{}'", path_),
                "a trace.dat is read out of order, which needs a regular file", "copy it to a file");
  }
  size_ = status.st_size;
}

size_t File::read(uint64_t offset, void* to, size_t size) const {
  size = offset < size_ ? std::min<uint64_t>(size, size_ - offset) : 0;
  size_t done = 0;
  while (done < size) {
    const ssize_t count = ::pread(descriptor_.get(), static_cast<char*>(to) + done, size - done,
                                  static_cast<off_t>(offset + done));
    if (count > 0) done += count;
    if (count == 0 || (count < 0 && errno != EINTR)) break;
  }
  return done;
}

uint64_t File::hole_end(uint64_t offset) const {
  const off_t data = ::lseek(descriptor_.get(), static_cast<off_t>(offset), SEEK_DATA);
  if (data >= 0) return data;
  return errno == ENXIO ? std::max(size_, offset) : offset;
}

Cursor::Cursor(const File& file, uint64_t offset, uint64_t size, ftrace::Machine machine, const char* what)
    : file_(&file),
      machine_(machine),
      what_(what),
      position_(std::min(offset, file.size())),
      end_(position_ + std::min(size, file.size() - position_)) {}

Cursor::Cursor(std::string bytes, uint64_t offset, ftrace::Machine machine, const char* what)
    : machine_(machine), what_(what), origin_(offset), end_(bytes.size()), window_(std::move(bytes)) {}

void Cursor::fail(const std::string& problem) const {
  throw Damage{offset(), fmt::format("{} {}", what_, problem)};
}

void Cursor::require(uint64_t size) const {
  if (size <= left()) return;
  if (file_ != nullptr && end_ == file_->size())
    throw Damage{end_, fmt::format("the file ends in {}", what_)};
  fail("is shorter than its contents");
}

void Cursor::copy(void* to, size_t size) {
  require(size);
  if (position_ + size > window_start_ + window_.size()) {
    window_start_ = position_;
    window_.resize(std::min<uint64_t>(std::max(size, window_bytes), left()));
    if (file_->read(position_, window_.data(), window_.size()) != window_.size()) fail("cannot be read");
  }
  std::memcpy(to, window_.data() + (position_ - window_start_), size);
  position_ += size;
}

uint64_t Cursor::number(size_t size) {
  std::byte stored[8];
  copy(stored, size);
  return machine_.load_unsigned(stored, size);
}

std::string Cursor::c_string() {
  std::string text;
  while (const uint8_t letter = u8()) {
    if (text.size() == max_name_bytes) fail("has a name with no end");
    text += static_cast<char>(letter);
  }
  return text;
}

std::string Cursor::bytes(uint64_t size) {
  if (size > max_part_bytes)
    fail(fmt::format("claims {}, past the limit of {}", format_size(size), format_size(max_part_bytes)));
  require(size);
  std::string text(size, '\0');
  copy(text.data(), size);
  return text;
}

void Cursor::skip(uint64_t size) {
  require(size);
  position_ += size;
}

Cursor Cursor::part(uint64_t size, const char* what) {
  if (file_ == nullptr) return {bytes(size), origin_, machine_, what};
  skip(size);
  return {*file_, position_ - size, size, machine_, what};
}

}  // namespace weft::tracedat
