#pragma once

// The recent past of every thread, for asking what one was doing while another waited for it.

#include <algorithm>

#include <weft/cause.hpp>

#include "analysis/explain/gil_waits.hpp"
#include "analysis/schedule/schedule.hpp"
#include "base/id_map.hpp"

namespace weft::analysis {

/// An Interval without its pointers, so that it can be stored.
struct PastInterval {
  int64_t begin_ns, end_ns;
  int64_t uncut_end_ns;  ///< Stays the same when only a piece of the interval is looked at.
  int64_t tid;
  int64_t waker;  ///< Only if `has_waker`.
  Interrupt interrupt;
  Futex futex;
  StackId stack, waker_stack;
  int32_t cpu, syscall, waker_syscall;
  State state;
  bool has_waker, is_preempted, is_uninterruptible, is_interrupted, is_unborn;
  bool is_stack_borrowed, is_outside_syscall;
  const CpuQuota* quota = nullptr;  ///< Of a piece of a runnable interval that was throttled.
  bool is_continued = false;        ///< A further piece of an interval that has been counted.
  bool is_for_gil = false;
  bool has_timed_out = false;  ///< Of a wait for the GIL, whose `waker` is then the thread that held it.

  static PastInterval of(const Interval& interval, StackTable& stacks);
  void forget_waker() {
    has_waker = false;
    waker = 0;
    waker_stack = no_stack;
    interrupt = Interrupt::none;
  }
};

/// A sample of the CPU, or of page faults.
struct PastSample {
  int64_t end_ns;
  uint32_t cpu_ns, page_faults;
  StackId stack;
  int64_t pid = 0;
};

/// A wake-up of one of the threads that wait on a futex.
struct Release {
  int64_t end_ns;
  int64_t waker, waker_pid;
  int64_t woken, woken_pid;
  StackId waker_stack;
};

/// Beyond a fixed size, the busiest threads lose their oldest entries.
template <class Entry>
class History {
 public:
  /// A thread's entries should come nearly in order.
  void add(int64_t tid, const Entry& entry) {
    std::vector<Entry>& entries = entries_by_tid_[tid];
    auto place = entries.end();
    while (place != entries.begin() && place[-1].end_ns > entry.end_ns) --place;
    entries.insert(place, entry);
    if (++size_ > max_entries) shrink();
  }

  /// Those that end after a time. The view expires at the next add().
  std::span<const Entry> after(int64_t tid, int64_t time_ns) const {
    const std::vector<Entry>* const found = entries_by_tid_.find(tid);
    if (found == nullptr) return {};
    const std::vector<Entry>& entries = *found;
    // What is asked for is nearly always recent, so the search starts from the end.
    size_t reach = 4;
    while (reach < entries.size() && entries[entries.size() - reach].end_ns > time_ns) reach *= 4;
    const std::span<const Entry> tail = std::span(entries).last(std::min(reach, entries.size()));
    return {std::ranges::upper_bound(tail, time_ns, {}, &Entry::end_ns), tail.end()};
  }

 private:
  static constexpr size_t max_entries = 1 << 17;

  void shrink() {
    const size_t fair_size = max_entries / 2 / entries_by_tid_.size();
    for (auto& [tid, entries] : entries_by_tid_) {
      if (entries.size() <= fair_size) continue;
      size_ -= entries.size() - entries.size() / 2;
      entries = std::vector<Entry>(entries.end() - std::ssize(entries) / 2, entries.end());
    }
    entries_by_tid_.erase_if([](const auto& thread) { return thread.second.empty(); });
  }

  IdMap<std::vector<Entry>> entries_by_tid_;
  size_t size_ = 0;
};

/// What all threads did lately.
struct RecentActivity {
  const Schedule& schedule;
  StackTable& stacks;
  History<PastInterval> intervals;
  History<PastSample> samples;
  History<Release> releases;  ///< By the futex's address, in place of a thread.
  GilWaits gil_waits;

  PastInterval remember(const Interval& interval);
  /// Gives a thread's intervals that overlap a stretch of time, in order, even if they are not over.
  void for_each_interval(int64_t tid, int64_t begin_ns, int64_t end_ns,
                         const std::function<void(const PastInterval&)>& on_interval);
  /// A thread that the schedule does not know has only its id.
  Thread thread(int64_t tid) const;
};

}  // namespace weft::analysis
