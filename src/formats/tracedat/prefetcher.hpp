#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "formats/tracedat/block.hpp"

namespace weft::tracedat {

/// Decompresses blocks on a second thread, which starts with the first request. Any thread may call.
class Prefetcher {
 public:
  explicit Prefetcher(Storage& storage) : storage_(storage) {}
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;
  ~Prefetcher();

  /// The block is not to be touched until finish() or cancel().
  void request(Block& block);
  /// Returns once the block is loaded. Rather than wait, it loads this one or another itself.
  void finish(Block& block);
  void cancel(Block& block);

 private:
  void start_thread();
  void work();
  bool is_loading(const Block& block) const;
  void load_unlocked(Block& block, std::unique_lock<std::mutex>& lock);

  Storage& storage_;
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable has_loaded_;
  std::vector<Block*> waiting_;
  std::vector<Block*> loading_;
  bool is_stopping_ = false;
  bool has_started_ = false;
  std::thread thread_;
};

}  // namespace weft::tracedat
