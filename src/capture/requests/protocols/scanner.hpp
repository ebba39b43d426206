#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace weft::capture {

/// The bytes that one system call moved. Of a large call only the first are copied, and of sendfile none.
struct Payload {
  std::string_view seen;
  uint64_t unseen_bytes = 0;
};

/// Reads one direction of a connection, in whatever pieces it comes. A call that cannot be answered yet keeps
/// what it has, and must be made again once there is more. A view lasts until the next call.
class Scanner {
 public:
  /// The most that is kept of a line, and that take() can be asked for.
  static constexpr size_t max_kept_bytes = 512;

  void feed(Payload payload) { rest_ = payload; }
  bool has_bytes() const { return !rest_.seen.empty(); }
  /// Whether the next bytes went by without being copied.
  bool is_blind() const { return rest_.seen.empty() && rest_.unseen_bytes != 0; }
  /// The first byte of the line or header that is being read. There must be one.
  char first_byte() const { return is_partial() ? kept_[0] : rest_.seen[0]; }

  /// Without its end, and cut to `max_kept_bytes`.
  std::optional<std::string_view> line() {
    const size_t end = rest_.seen.find('\n');
    std::optional<std::string_view> text =
        collect(end != std::string_view::npos ? end + 1 : rest_.seen.size(), end != std::string_view::npos);
    for (const char ending : {'\n', '\r'}) {
      if (text && text->ends_with(ending)) text->remove_suffix(1);
    }
    return text;
  }

  std::optional<std::string_view> take(size_t size) {
    const size_t missing = size - (is_partial() ? kept_.size() : 0);
    return collect(std::min(missing, rest_.seen.size()), missing <= rest_.seen.size());
  }

  /// Passes over bytes, seen or not, and takes them off `size`. Returns whether none are left.
  bool skip(uint64_t& size) {
    const size_t seen = std::min<uint64_t>(size, rest_.seen.size());
    const uint64_t unseen = std::min(size - seen, rest_.unseen_bytes);
    rest_ = {rest_.seen.substr(seen), rest_.unseen_bytes - unseen};
    size -= seen + unseen;
    return size == 0;
  }

 private:
  bool is_partial() const { return !is_given_ && !kept_.empty(); }

  std::optional<std::string_view> collect(size_t size, bool is_complete) {
    const std::string_view piece = rest_.seen.substr(0, size);
    rest_.seen.remove_prefix(size);
    if (is_complete && !is_partial()) return piece.substr(0, max_kept_bytes);
    if (is_given_) kept_.clear();
    kept_.append(piece.substr(0, max_kept_bytes - kept_.size()));
    is_given_ = is_complete;
    return is_complete ? std::optional<std::string_view>(kept_) : std::nullopt;
  }

  Payload rest_;
  std::string kept_;
  bool is_given_ = false;
};

/// The number that these bytes hold, the most significant first.
inline uint64_t big_endian(std::string_view bytes) {
  uint64_t number = 0;
  for (const char byte : bytes) number = number << 8 | static_cast<uint8_t>(byte);
  return number;
}

}  // namespace weft::capture
