#include "base/worker_pool.hpp"

#include <sched.h>

#include <algorithm>
#include <system_error>
#include <utility>

#include "base/blocked_signals.hpp"

namespace weft {

size_t usable_cpu_count() {
  if (cpu_set_t allowed; ::sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return std::max(std::thread::hardware_concurrency(), 1U);
}

WorkerPool::~WorkerPool() {
  const std::lock_guard lock(mutex_);
  is_stopping_ = true;
  has_jobs_.notify_all();
}

void WorkerPool::run(size_t job_count, const Work& work) {
  if (job_count == 0) return;
  const size_t helper_count = std::min(job_count, size_) - 1;
  if (threads_.size() < helper_count) add_threads(helper_count);
  std::unique_lock lock(mutex_);
  work_ = &work;
  next_job_ = 0;
  job_count_ = job_count;
  if (helper_count != 0) has_jobs_.notify_all();
  take_jobs(0, lock);
  is_idle_.wait(lock, [&] { return running_count_ == 0; });
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void WorkerPool::add_threads(size_t count) {
  const BlockedSignals blocked;
  try {
    while (threads_.size() < count) {
      threads_.emplace_back([this, worker = threads_.size() + 1] {
        for (std::unique_lock lock(mutex_); !is_stopping_;) {
          take_jobs(worker, lock);
          has_jobs_.wait(lock, [&] { return is_stopping_ || next_job_ < job_count_; });
        }
      });
    }
  } catch (const std::system_error&) {
    size_ = threads_.size() + 1;
  }
}

void WorkerPool::take_jobs(size_t worker, std::unique_lock<std::mutex>& lock) {
  while (next_job_ < job_count_) {
    const size_t job = next_job_++;
    ++running_count_;
    lock.unlock();
    std::exception_ptr failure;
    try {
      (*work_)(job, worker);
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    if (failure && !failure_) {
      failure_ = failure;
      job_count_ = 0;
    }
    if (--running_count_ == 0) is_idle_.notify_one();
  }
}

}  // namespace weft
