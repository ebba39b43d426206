#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>

#include "base/id_map.hpp"

namespace weft::imported {

/// Whose an event is. 0 is for an event of no known thread or process.
using ThreadNumber = uint32_t;

/// A file can name a thread or its process after its events, so those refer to it by a number.
class Threads {
 public:
  struct Thread {
    std::optional<int64_t> pid, tid;
    std::string name;
  };

  /// A program's thread, whose id may be unique only in its process. With no `tid`, the process itself.
  ThreadNumber of_program(std::optional<int64_t> pid, std::optional<int64_t> tid);
  /// A thread as the kernel knows it, under the name that it has at the event, if the file gives that.
  ThreadNumber of_kernel(int64_t tid, std::string_view name = {});

  Thread& operator[](ThreadNumber number) { return threads_[number]; }
  // What the file says elsewhere of one of the kernel's threads.
  void set_name(int64_t tid, std::string_view name);
  void set_process(int64_t tid, int64_t pid) { kernel_[tid].pid = pid; }

  /// All of them by number, each with what has become known of it.
  std::deque<Thread> finish();

 private:
  struct KernelThread {
    std::optional<int64_t> pid;
    std::string name;
    ThreadNumber latest = 0;
  };

  ThreadNumber add(Thread thread);

  std::deque<Thread> threads_{1};
  std::map<std::pair<std::optional<int64_t>, std::optional<int64_t>>, ThreadNumber> by_ids_;
  IdMap<KernelThread> kernel_;
};

}  // namespace weft::imported
