#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

namespace weft {

/// Shares what is costly to make, for as long as somebody still holds it. Any thread may call.
template <class Item>
class InUse {
 public:
  /// `make` returns a new one, and is called with no lock held.
  std::shared_ptr<const Item> get(const std::string& key, const auto& make) {
    std::unique_lock lock(mutex_);
    std::erase_if(items_, [](const auto& entry) { return entry.second.expired(); });
    if (std::shared_ptr<const Item> known = items_[key].lock()) return known;
    lock.unlock();
    std::shared_ptr<const Item> made = make();
    lock.lock();
    items_[key] = made;
    return made;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<const Item>> items_;
};

}  // namespace weft
