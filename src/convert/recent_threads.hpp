#pragma once

#include <array>

#include "convert/sources.hpp"
#include "reader/traces.hpp"

namespace weft::convert {

/// Keeps what a writer has worked out from a thread's process and name, for as long as those stay the same.
template <class Note>
class RecentThreads {
 public:
  explicit RecentThreads(const Reader& reader) {
    for (size_t trace = 0; trace < reader.traces().size(); ++trace)
      has_fixed_threads_.push_back(reader::trace_of(reader, trace).has_fixed_threads ? 1 : 0);
  }

  /// For an event of the thread `tid`. The note is blank again after a change, or once it has been forgotten.
  [[gnu::always_inline]] Note& find(const Event& event, int64_t tid) {
    Entry& entry = entries_[static_cast<uint64_t>(tid) % entries_.size()];
    if (entry.tid != tid || entry.fixed_in_trace != event.trace()) compare(event, tid, entry);
    return entry.note;
  }

 private:
  struct Entry {
    int64_t tid = 0;
    /// The trace of the thread's latest event, if its name and process never change in that trace.
    size_t fixed_in_trace = SIZE_MAX;
    Note note{};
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
