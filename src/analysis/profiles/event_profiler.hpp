#pragma once

#include <mutex>

#include "analysis/profiles/stack_counter.hpp"

namespace weft::analysis {

/// Counts the stacks of the events that it is given.
class EventProfiler {
 public:
  /// Throws Error if no event with a stack has the field to add up.
  EventProfiler(const Reader& reader, Symbolizer& symbolizer, const StackRequest& request,
                size_t worker_count = 1);

  /// Passes over an event that the request leaves out, or that has no stack.
  void add(const Event& event) {
    if (!is_counted(event)) return;
    workers_[0].pending.push_back({event});
    count_pending(workers_[0]);
  }
  /// The same for events in any order. Different workers may call at once.
  void add(size_t worker, const model::Stream& stream, std::span<const detail::Record> records);
  Profile finish() &&;

 private:
  struct Source {
    bool is_counted = false;
    const Field* weight = nullptr;
    const Field* in_kernel = nullptr;
  };
  struct Pending {
    Event event;
    StackCounter::Node node = StackCounter::root;
    uint32_t mapping_changes = 0;
  };
  struct alignas(64) Worker {
    RecentStacks recent;
    std::vector<Pending> pending;
  };

  bool is_counted(const Event& event) const {
    return sources_[event.type().index].is_counted &&
           (event.user_stack().has_value() || event.kernel_stack().has_value());
  }
  void count_pending(Worker& worker);
  void count(const Event& event, StackCounter::Node node);

  StackRequest request_;
  std::string counter_name_;     ///< As Profile::counter.
  std::vector<Source> sources_;  ///< By EventType::index.
  std::vector<Worker> workers_;
  std::mutex mutex_;  ///< For what follows, the symbolizer, and the names of threads.
  StackCounter counter_;
  std::vector<StackCounter::Moment> first_;  ///< By node.
};

/// The profile of all that the reader has selected. It changes the selection. The symbolizer is used on other
/// threads too, though on one at a time.
Profile profile_stacks(Reader& reader, Symbolizer& symbolizer, const StackRequest& request);

}  // namespace weft::analysis
