#include "present/text/output.hpp"

#include <algorithm>
#include <charconv>

#include "base/error.hpp"
#include "base/files.hpp"

namespace weft::present {

Output::Output(int descriptor) : descriptor_(descriptor) { grow(max_number_bytes); }

void Output::grow(size_t size) {
  const size_t used = this->size();
  const size_t capacity = 2 * used + size;
  auto bytes = std::make_unique_for_overwrite<char[]>(capacity);
  std::copy_n(bytes_.get(), used, bytes.get());
  bytes_ = std::move(bytes);
  next_ = bytes_.get() + used;
  end_ = bytes_.get() + capacity;
}

void Output::put_real(double number, bool is_single) {
  char* const to = room(max_number_bytes);
  next_ = is_single ? std::to_chars(to, end_, static_cast<float>(number)).ptr
                    : std::to_chars(to, end_, number).ptr;
  if (std::all_of(to, next_, [](char letter) { return letter == '-' || (letter >= '0' && letter <= '9'); }))
    put(".0");
}

void Output::put_seconds(int64_t time_ns) {
  if (time_ns < 0) put('-');
  const uint64_t magnitude = time_ns < 0 ? 0 - static_cast<uint64_t>(time_ns) : time_ns;
  put_unsigned(magnitude / ns_per_second);
  put('.');
  put_nine_digits(static_cast<uint32_t>(magnitude % ns_per_second));
}

void Output::align_right(size_t start, size_t width) {
  const size_t length = size() - start;
  if (length >= width) return;
  room(width);
  char* const first = bytes_.get() + start;
  std::memmove(first + width - length, first, length);
  std::memset(first, ' ', width - length);
  next_ = first + width;
}

void Output::flush() {
  if (descriptor_ < 0) return;
  const std::string_view gathered = view();
  truncate(0);
  send(gathered);
}

void Output::write(std::string_view text) {
  flush();
  send(text);
}

void Output::send(std::string_view text) const {
  if (write_all(descriptor_, text)) return;
  if (errno == EPIPE) throw OutputClosed();
  throw errno_error(errno, "cannot write the output");
}

}  // namespace weft::present
