#pragma once

#include <array>

#include "convert/sources.hpp"
#include "reader/traces.hpp"

namespace weft::convert {

/// Caches a value for each recent thread, for as long as the thread's process and name stay the same.
template <class Cached>
class RecentThreads {
 public:
  explicit RecentThreads(const Reader& reader) {
    for (size_t trace = 0; trace < reader.traces().size(); ++trace)
      has_fixed_threads_.push_back(reader::trace_of(reader, trace).has_fixed_threads ? 1 : 0);
  }

  /// `tid` is the event's thread. The value is reset if the thread has changed or was evicted.
  [[gnu::always_inline]] Cached& find(const Event& event, int64_t tid) {
    Entry& entry = entries_[static_cast<uint64_t>(tid) % entries_.size()];
    if (entry.tid != tid || entry.fixed_in_trace != event.trace()) compare(event, tid, entry);
    return entry.cached;
  }

 private:
  struct Entry {
    int64_t tid = 0;
    /// The trace of the thread's latest event, if its name and process never change in that trace.
    size_t fixed_in_trace = SIZE_MAX;
    Cached cached{};
    std::optional<int64_t> pid;
    std::string name;
  };

  void compare(const Event& event, int64_t tid, Entry& entry) {
    const std::optional<int64_t> pid = event.pid();
    const std::string_view name = event.comm();
    if (entry.tid != tid || entry.pid != pid || entry.name != name) [[unlikely]]
      entry = {.tid = tid, .pid = pid, .name = std::string(name)};
    entry.fixed_in_trace = has_fixed_threads_[event.trace()] != 0 ? event.trace() : SIZE_MAX;
  }

  std::vector<uint8_t> has_fixed_threads_;  ///< By trace.
  std::array<Entry, 256> entries_{};
};

}  // namespace weft::convert
