#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace weft::replay {

/// Maps the bytes of table entries to their numbers. A large program has millions, and the nodes of a
/// std::unordered_map would cost a fifth of their translation in cache misses.
class EntryNumbers {
 public:
  /// Returns the entry's number, and whether it is new and so has got `next_number`.
  std::pair<uint32_t, bool> find_or_add(std::string_view entry, uint32_t next_number) {
    if (2 * numbers_.size() >= slots_.size()) grow();
    const auto hash = static_cast<uint32_t>(std::hash<std::string_view>()(entry));
    size_t place = hash;
    for (; slot_at(place).index != 0; ++place) {
      const Slot& slot = slot_at(place);
      if (slot.hash == hash && entry_at(slot.index) == entry) return {numbers_[slot.index], false};
    }
    slot_at(place) = {hash, static_cast<uint32_t>(numbers_.size())};
    bytes_ += entry;
    ends_.push_back(bytes_.size());
    numbers_.push_back(next_number);
    return {next_number, true};
  }

 private:
  struct Slot {
    uint32_t hash = 0;
    uint32_t index = 0;  ///< 0 if the slot is free.
  };

  Slot& slot_at(size_t place) { return slots_[place & (slots_.size() - 1)]; }
  std::string_view entry_at(uint32_t index) const {
    return std::string_view(bytes_).substr(ends_[index - 1], ends_[index] - ends_[index - 1]);
  }
  void grow() {
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
      if (slot.index == 0) continue;
      size_t place = slot.hash;
      while (slot_at(place).index != 0) ++place;
      slot_at(place) = slot;
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(1024);
  std::string bytes_;
  std::vector<size_t> ends_ = {0};
  std::vector<uint32_t> numbers_ = {0};
};

}  // namespace weft::replay
