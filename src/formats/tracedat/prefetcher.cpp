#include "formats/tracedat/prefetcher.hpp"

#include <algorithm>
#include <system_error>
#include <utility>

#include "base/blocked_signals.hpp"

namespace weft::tracedat {

Prefetcher::~Prefetcher() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  has_work_.notify_one();
  thread_.join();
}

void Prefetcher::start_thread() {
  const BlockedSignals blocked;
  try {
    thread_ = std::thread([this] { work(); });
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): finish() then does the work.
  }
}

void Prefetcher::request(Block& block) {
  {
    const std::lock_guard lock(mutex_);
    if (!std::exchange(has_started_, true)) start_thread();
    waiting_.push_back(&block);
  }
  has_work_.notify_one();
}

bool Prefetcher::is_loading(const Block& block) const {
  return std::ranges::find(loading_, &block) != loading_.end();
}

void Prefetcher::finish(Block& block) {
  std::unique_lock lock(mutex_);
  if (std::erase(waiting_, &block) != 0) load_unlocked(block, lock);
  while (is_loading(block) && !waiting_.empty()) {
    Block* const other = waiting_.back();
    waiting_.pop_back();
    load_unlocked(*other, lock);
  }
  has_loaded_.wait(lock, [&] { return !is_loading(block); });
}

void Prefetcher::cancel(Block& block) {
  std::unique_lock lock(mutex_);
  std::erase(waiting_, &block);
  has_loaded_.wait(lock, [&] { return !is_loading(block); });
}

void Prefetcher::work() {
  std::unique_lock lock(mutex_);
  for (;;) {
    has_work_.wait(lock, [&] { return is_stopping_ || !waiting_.empty(); });
    if (is_stopping_) return;
    Block* const block = waiting_.front();
    waiting_.erase(waiting_.begin());
    load_unlocked(*block, lock);
  }
}

void Prefetcher::load_unlocked(Block& block, std::unique_lock<std::mutex>& lock) {
  loading_.push_back(&block);
  lock.unlock();
  try {
    block.load(storage_);
  } catch (const std::bad_alloc&) {
    block.pages.clear();
    block.damage.assign(1, {block.chunks[0].offset, "out of memory"});
  }
  lock.lock();
  std::erase(loading_, &block);
  has_loaded_.notify_all();
}

}  // namespace weft::tracedat
