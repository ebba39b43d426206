#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>

#include "present/text/digits.hpp"

namespace weft::present {

/// Thrown on EPIPE. The reader of the output has gone, which is not a failure.
struct OutputClosed {};

/// Text that is written over and over. It is padded, so that it can be copied with a fixed size, which the
/// compiler inlines.
class Snippet {
 public:
  static constexpr size_t copied_bytes = 48;

  Snippet() { assign({}); }
  explicit Snippet(std::string_view text) { assign(text); }
  void assign(std::string_view text) {
    size_ = text.size();
    if (bytes_.size() < size_ + copied_bytes) bytes_.resize(size_ + copied_bytes);
    text.copy(bytes_.data(), size_);
  }

  const char* data() const { return bytes_.data(); }
  size_t size() const { return size_; }
  std::string_view view() const { return {data(), size_}; }

 private:
  std::string bytes_;
  size_t size_ = 0;
};

/// Buffers text for a descriptor. Without a descriptor, it just holds the text. Writing throws OutputClosed
/// or Error.
class Output {
 public:
  explicit Output(int descriptor = -1);

  /// Where the next `size` bytes can go; commit() says how many did.
  char* room(size_t size) {
    if (size > static_cast<size_t>(end_ - next_)) [[unlikely]]
      grow(size);
    return next_;
  }
  void commit(char* end) { next_ = end; }

  void put(char letter) {
    char* const at = room(1);
    *at = letter;
    next_ = at + 1;
  }
  void put(std::string_view text) {
    if (!text.empty()) next_ = static_cast<char*>(::mempcpy(room(text.size()), text.data(), text.size()));
  }
  void put_spaces(size_t count) { next_ = static_cast<char*>(std::memset(room(count), ' ', count)) + count; }
  void put(const Snippet& snippet) {
    if (snippet.size() > Snippet::copied_bytes) [[unlikely]]
      return put(snippet.view());
    char* const at = room(Snippet::copied_bytes);
    std::memcpy(at, snippet.data(), Snippet::copied_bytes);
    next_ = at + snippet.size();
  }
  void put_unsigned(uint64_t number) { next_ = write_unsigned(room(max_number_bytes), number); }
  void put_signed(int64_t number) { next_ = write_signed(room(max_number_bytes), number); }
  /// With "0x".
  void put_hexadecimal(uint64_t number) { next_ = write_hexadecimal(room(max_number_bytes), number); }
  /// In the fewest digits that read back the same, and always with a point or an exponent.
  void put_real(double number, bool is_single = false);
  /// Nanoseconds as seconds with nine decimals.
  void put_seconds(int64_t time_ns);
  void put_nine_digits(uint32_t number) { next_ = write_nine_digits(room(max_number_bytes), number); }

  size_t size() const { return next_ - bytes_.get(); }
  std::string_view view() const { return {bytes_.get(), size()}; }
  void truncate(size_t size) { next_ = bytes_.get() + size; }
  /// Moves what follows `start` to the right until it is `width` bytes long.
  void align_right(size_t start, size_t width);
  void pad(size_t start, size_t width) {
    if (size() - start < width) put_spaces(width - (size() - start));
  }

  /// Ends a line, and writes if enough has been gathered.
  void end_line() {
    put('\n');
    if (size() >= write_bytes) flush();
  }
  void put_line(std::string_view line) {
    put(line);
    end_line();
  }
  void flush();
  /// As put() and flush(), but without a copy. It needs a descriptor.
  void write(std::string_view text);

 private:
  static constexpr size_t write_bytes = size_t{60} << 10;
  void grow(size_t size);
  void send(std::string_view text) const;

  int descriptor_;
  std::unique_ptr<char[]> bytes_;
  char* next_ = nullptr;
  char* end_ = nullptr;
};

}  // namespace weft::present
