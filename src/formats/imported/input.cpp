#include "formats/imported/input.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/error.hpp"

namespace weft::imported {

Input::Input(std::string path, Content content)
    : path_(std::move(path)), file_(::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (!file_) throw errno_error(errno, fmt::format("cannot open the trace '{}'", path_));
  if (content == Content::bytes) return;
  char bytes[3];
  const std::string_view start(bytes, read(bytes, sizeof bytes));
  const bool is_little = start.starts_with("\xff\xfe");
  if (is_little || start.starts_with("\xfe\xff")) {
    const iconv_t decoder = ::iconv_open("UTF-8", is_little ? "UTF-16LE" : "UTF-16BE");
    if (reinterpret_cast<intptr_t>(decoder) == -1)
      throw errno_error(errno, fmt::format("cannot decode '{}' from UTF-16", path_), "save it as UTF-8");
    decoder_.reset(decoder);
  }
  offset_ = read_bytes_ = decoder_ ? 2 : start == "\xef\xbb\xbf" ? 3 : 0;
}

size_t Input::read(char* into, size_t size) {
  for (;;) {
    const ssize_t count = ::pread(file_.get(), into, size, static_cast<off_t>(read_bytes_));
    if (count >= 0) {
      read_bytes_ += count;
      return count;
    }
    if (errno != EINTR) throw errno_error(errno, fmt::format("cannot read '{}'", path_));
  }
}

size_t Input::read_utf16(char* into, size_t size) {
  // Two bytes become at most three.
  std::string units(size / 4 * 2, '\0');
  size_t left = read(units.data(), units.size());
  char *from = units.data(), *to = into;
  while (::iconv(decoder_.get(), &from, &left, &to, &size) == SIZE_MAX && errno == EILSEQ) {
    from += 2;
    left -= 2;
    *to++ = '?';
    --size;
  }
  // Half a character is read again with its other half.
  read_bytes_ -= left;
  return to - into;
}

bool Input::extend() {
  constexpr size_t least_step = size_t{128} << 10;
  if (is_full()) return false;
  std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
  end_ -= std::exchange(begin_, 0);
  // Doubling the window keeps a caller that scans it anew each time linear.
  const size_t step = std::max(least_step, std::min(end_, max_window_bytes - end_));
  if (buffer_.size() < end_ + step + padding) buffer_.resize(end_ + step + padding);
  const size_t count = decoder_ ? read_utf16(&buffer_[end_], step) : read(&buffer_[end_], step);
  end_ += count;
  return count != 0;
}

bool Input::extend_to(size_t size) {
  while (end_ - begin_ < size) {
    if (!extend()) return false;
  }
  return true;
}

}  // namespace weft::imported
