#pragma once

#include <cstring>
#include <string>
#include <string_view>

namespace weft::ftrace {

/// Gathers a message's many small pieces, and appends them to a string in one go.
class Message {
 public:
  /// How much room() offers.
  static constexpr size_t piece_bytes = 32;
  /// Whatever a format asks for beyond this is left out.
  static constexpr size_t max_bytes = size_t{1} << 20;

  explicit Message(std::string& text) : text_(text), start_(text.size()) {}

  /// Where up to piece_bytes can be written, to be followed by advance().
  char* room() {
    if (used_ > sizeof pending_ - piece_bytes) [[unlikely]]
      flush();
    return pending_ + used_;
  }
  void advance(size_t size) { used_ += size; }

  void add(char letter) {
    *room() = letter;
    advance(1);
  }
  void add(std::string_view piece) {
    if (piece.size() > sizeof pending_ - used_) [[unlikely]] {
      flush();
      if (!is_full()) text_ += piece;
    } else if (!piece.empty()) {
      std::memcpy(pending_ + used_, piece.data(), piece.size());
      used_ += piece.size();
    }
  }
  void add(size_t count, char letter) {
    for (; count > 0; --count) add(letter);
  }

  bool is_full() const { return text_.size() - start_ >= max_bytes; }

  void flush() {
    if (!is_full()) text_.append(pending_, used_);
    used_ = 0;
  }
  /// Flushes, and drops any final newlines.
  void finish() {
    flush();
    while (text_.size() > start_ && text_.back() == '\n') text_.pop_back();
  }

 private:
  std::string& text_;
  size_t start_;
  size_t used_ = 0;
  char pending_[512];
};

}  // namespace weft::ftrace
