#include "formats/imported/threads.hpp"

namespace weft::imported {

ThreadNumber Threads::add(Thread thread) {
  threads_.push_back(std::move(thread));
  return static_cast<ThreadNumber>(threads_.size() - 1);
}

ThreadNumber Threads::of_program(std::optional<int64_t> pid, std::optional<int64_t> tid) {
  if (!pid && !tid) return 0;
  ThreadNumber& number = by_ids_[{pid, tid}];
  if (number == 0) number = add({pid, tid});
  return number;
}

ThreadNumber Threads::of_kernel(int64_t tid, std::string_view name) {
  KernelThread& known = kernel_[tid];
  if (known.latest == 0 || (!name.empty() && threads_[known.latest].name != name))
    known.latest = add({.tid = tid, .name = std::string(name)});
  return known.latest;
}

void Threads::set_name(int64_t tid, std::string_view name) {
  if (std::string& known = kernel_[tid].name; known != name && !name.empty()) known = name;
}

std::deque<Threads::Thread> Threads::finish() {
  for (Thread& thread : threads_) {
    const KernelThread* const known = thread.tid ? kernel_.find(*thread.tid) : nullptr;
    if (known != nullptr && !thread.pid) thread.pid = known->pid;
    if (thread.tid == 0 && !thread.pid) thread.name = "<idle>";
    if (!thread.name.empty()) continue;
    if (known != nullptr && (!known->pid || known->pid == thread.pid)) thread.name = known->name;
    if (!thread.name.empty() || thread.tid != thread.pid) continue;
    const auto process = by_ids_.find({thread.pid, std::nullopt});
    if (process != by_ids_.end()) thread.name = threads_[process->second].name;
  }
  return std::move(threads_);
}

}  // namespace weft::imported
