#pragma once

#include <cstdint>
#include <string_view>

namespace weft::tables {

/// Unlike std::hash, it is the same in every build, as ids are stored.
class LastingHash {
 public:
  void add(uint64_t word) {
    state_ = (state_ ^ word) * 0x9e3779b97f4a7c15;
    state_ = (state_ ^ state_ >> 32) * 0xd6e8feb86659fd93;
    state_ ^= state_ >> 29;
  }
  void add(std::string_view text) {
    add(text.size());
    uint64_t word = 0;
    for (size_t index = 0; index < text.size(); ++index) {
      word = word << 8 | static_cast<uint8_t>(text[index]);
      if (index % 8 == 7 || index + 1 == text.size()) add(word);
    }
  }
  /// Never negative.
  int64_t id() const { return static_cast<int64_t>(state_ >> 1); }

 private:
  uint64_t state_ = 1;
};

}  // namespace weft::tables
