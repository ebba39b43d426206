#include "formats/tracedat/prefetcher.hpp"

#include <csignal>
#include <system_error>
#include <utility>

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

void Prefetcher::request(Block& block) {
  if (!std::exchange(has_started_, true)) {
    // The program's signals are not for this thread.
    sigset_t all, before;
    ::sigfillset(&all);
    ::pthread_sigmask(SIG_SETMASK, &all, &before);
    try {
      thread_ = std::thread([this] { work(); });
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): finish() then does the work.
    }
    ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  }
  {
    const std::lock_guard lock(mutex_);
    waiting_.push_back(&block);
  }
  has_work_.notify_one();
}

void Prefetcher::finish(Block& block) {
  std::unique_lock lock(mutex_);
  if (std::erase(waiting_, &block) != 0) load_unlocked(block, lock);
  while (loading_ == &block && !waiting_.empty()) {
    Block* const other = waiting_.back();
    waiting_.pop_back();
    load_unlocked(*other, lock);
  }
  has_loaded_.wait(lock, [&] { return loading_ != &block; });
}

void Prefetcher::cancel(Block& block) {
  std::unique_lock lock(mutex_);
  std::erase(waiting_, &block);
  has_loaded_.wait(lock, [&] { return loading_ != &block; });
}

void Prefetcher::work() {
  std::unique_lock lock(mutex_);
  for (;;) {
    has_work_.wait(lock, [&] { return is_stopping_ || !waiting_.empty(); });
    if (is_stopping_) return;
    loading_ = waiting_.front();
    waiting_.erase(waiting_.begin());
    load_unlocked(*loading_, lock);
    loading_ = nullptr;
    has_loaded_.notify_one();
  }
}

void Prefetcher::load_unlocked(Block& block, std::unique_lock<std::mutex>& lock) {
  lock.unlock();
  try {
    block.load(storage_);
  } catch (const std::bad_alloc&) {
    block.pages.clear();
    block.damage.assign(1, {block.chunks[0].offset, "out of memory"});
  }
  lock.lock();
}

}  // namespace weft::tracedat
