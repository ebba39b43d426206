#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace weft {

/// How many CPUs the process may use.
size_t usable_cpu_count();

/// Spreads jobs over the calling thread and others, which start when first needed and take no signals.
class WorkerPool {
 public:
  /// `worker` is below size(), and no two jobs that run at once have the same.
  using Work = std::function<void(size_t job, size_t worker)>;

  explicit WorkerPool(size_t size = usable_cpu_count()) : size_(size) {}
  WorkerPool(const WorkerPool&) = delete;
  ~WorkerPool();

  size_t size() const { return size_; }
  /// Starts the jobs in order, and returns once all have ended. If one throws, no more start, and the
  /// exception is thrown here.
  void run(size_t job_count, const Work& work);

 private:
  void add_threads(size_t count);
  void take_jobs(size_t worker, std::unique_lock<std::mutex>& lock);

  size_t size_;
  std::mutex mutex_;
  std::condition_variable has_jobs_, is_idle_;
  const Work* work_ = nullptr;
  size_t next_job_ = 0, job_count_ = 0, running_count_ = 0;
  std::exception_ptr failure_;
  bool is_stopping_ = false;
  std::vector<std::jthread> threads_;  ///< Declared last, since they use the other members.
};

}  // namespace weft
