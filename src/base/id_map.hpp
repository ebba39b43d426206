#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <utility>

namespace weft {

/// A map from ids, such as thread ids, that is fast enough for a lookup at every event. std::unordered_map
/// divides by its size, which takes some processors 90 cycles, so a direct-mapped cache sits in front of it.
/// References to items stay valid.
template <class Item>
class IdMap {
 public:
  IdMap() = default;
  IdMap(const IdMap&) = delete;
  IdMap& operator=(const IdMap&) = delete;

  [[gnu::always_inline]] Item& operator[](int64_t id) {
    Entry* const entry = recent(id);
    return entry != nullptr && entry->first == id ? entry->second : find_or_add_uncached(id);
  }

  /// Null if there is none.
  [[gnu::always_inline]] Item* find(int64_t id) { return const_cast<Item*>(std::as_const(*this).find(id)); }
  [[gnu::always_inline]] const Item* find(int64_t id) const {
    const Entry* const entry = recent(id);
    return entry != nullptr && entry->first == id ? &entry->second : find_uncached(id);
  }

  void erase(int64_t id) {
    recent(id) = nullptr;
    items_.erase(id);
  }
  /// `is_unwanted` takes a pair of an id and its item.
  void erase_if(const auto& is_unwanted) {
    recent_ = {};
    std::erase_if(items_, is_unwanted);
  }
  void clear() {
    recent_ = {};
    items_.clear();
  }

  size_t size() const { return items_.size(); }
  auto begin() { return items_.begin(); }
  auto end() { return items_.end(); }
  auto begin() const { return items_.begin(); }
  auto end() const { return items_.end(); }

 private:
  using Entry = std::pair<const int64_t, Item>;

  Entry*& recent(int64_t id) const { return recent_[static_cast<uint64_t>(id) % recent_.size()]; }
  [[gnu::noinline]] Item& find_or_add_uncached(int64_t id) {
    return (recent(id) = &*items_.try_emplace(id).first)->second;
  }
  [[gnu::noinline]] const Item* find_uncached(int64_t id) const {
    const auto found = items_.find(id);
    return found != items_.end() ? &(recent(id) = const_cast<Entry*>(&*found))->second : nullptr;
  }

  std::unordered_map<int64_t, Item> items_;
  mutable std::array<Entry*, 1024> recent_{};
};

}  // namespace weft
