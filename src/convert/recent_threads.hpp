#pragma once

#include <array>

#include "convert/sources.hpp"

namespace weft::convert {

/// Keeps what a writer has worked out from a thread's process and name, for as long as those stay the same.
template <class Note>
class RecentThreads {
 public:
  explicit RecentThreads(const Reader& reader) {
    for (const TraceInfo& trace : reader.traces())
      has_one_name_.push_back(environment_entry(trace.environment, "tracer_name") == "trace-cmd");
  }

  /// For an event of the thread `tid`. The note is blank again after a change, or once it has been forgotten.
  [[gnu::always_inline]] Note& find(const Event& event, int64_t tid) {
    Entry& entry = entries_[static_cast<uint64_t>(tid) % entries_.size()];
    if (entry.tid != tid || entry.settled_trace != event.trace()) compare(event, tid, entry);
    return entry.note;
  }

 private:
  struct Entry {
    int64_t tid = 0;
    /// The trace of the thread's latest event, if that trace cannot say anything new of it.
    size_t settled_trace = SIZE_MAX;
    Note note{};
    std::optional<int64_t> pid;
    std::string name;
  };

  void compare(const Event& event, int64_t tid, Entry& entry) {
    const std::optional<int64_t> pid = event.pid();
    const std::string_view name = event.comm();
    if (entry.tid != tid || entry.pid != pid || entry.name != name) [[unlikely]]
      entry = {.tid = tid, .pid = pid, .name = std::string(name)};
    entry.settled_trace = has_one_name_[event.trace()] != 0 ? event.trace() : SIZE_MAX;
  }

  std::vector<uint8_t> has_one_name_;  ///< By trace: whether it is trace-cmd's.
  std::array<Entry, 256> entries_{};
};

}  // namespace weft::convert
