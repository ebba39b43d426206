#pragma once

// The recent past of every thread, for asking what one was doing while another waited for it.

#include <algorithm>

#include "analysis/schedule/interval.hpp"
#include "base/id_map.hpp"

namespace weft::analysis {

/// An Interval that can be kept.
struct PastInterval {
  int64_t begin_ns, end_ns;
  int64_t waker;  ///< Only if `has_waker`.
  std::string_view interrupt;
  StackId stack, waker_stack;
  int32_t cpu, syscall, waker_syscall;
  State state;
  bool has_waker, is_preempted, is_uninterruptible, is_interrupted, is_unborn;
  bool is_continued = false;  ///< A further piece of an interval that has been counted.

  static PastInterval of(const Interval& interval, StackTable& stacks);
};

/// A sample of the CPU, or of page faults.
struct PastSample {
  int64_t end_ns;
  uint32_t cpu_ns, page_faults;
  StackId stack;
};

/// Beyond a fixed size, the busiest threads lose their oldest entries.
template <class Entry>
class History {
 public:
  /// A thread's entries must come in order.
  void add(int64_t tid, const Entry& entry) {
    entries_by_tid_[tid].push_back(entry);
    if (++size_ > most_entries) shrink();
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
  static constexpr size_t most_entries = 1 << 17;

  void shrink() {
    const size_t fair_size = most_entries / 2 / entries_by_tid_.size();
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

}  // namespace weft::analysis
