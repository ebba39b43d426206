#pragma once

#include "base/id_map.hpp"
#include "convert/perfetto/sequence.hpp"
#include "convert/recent_threads.hpp"

namespace weft::convert::perfetto {

/// Allocates track ids, and writes each track's descriptor before its first use.
class Tracks {
 public:
  /// The parent of a track that has none.
  static constexpr uint64_t top = 0;

  struct Thread {
    int64_t pid = 0;
    uint64_t track = 0;
    uint64_t process_track = top;
    std::string name;
  };

  Tracks(const Reader& reader, Sequence& sequence) : sequence_(sequence), recent_(reader) {}

  /// A thread whose process has never been given is a process of its own. An empty name changes nothing.
  const Thread& thread(int64_t tid, std::optional<int64_t> pid, std::string_view name);
  /// For an event of the idle task, or of no known thread, this is its CPU's track.
  const Thread& thread_of(const Event& event);

  /// Returns the same track whenever the arguments are the same.
  uint64_t named(uint64_t parent, std::string_view name, bool is_counter = false);
  /// A new track each time. Perfetto shows those of one parent and name together.
  uint64_t add(uint64_t parent, std::string_view name, bool is_counter = false);

 private:
  void describe(int64_t tid, Thread& thread);

  Sequence& sequence_;
  uint64_t last_track_ = top;
  std::map<std::pair<int64_t, int64_t>, Thread> threads_;  ///< By process and id.
  std::unordered_map<int64_t, Thread*> latest_by_tid_;
  RecentThreads<const Thread*> recent_;
  IdMap<Thread> cpus_;
  std::unordered_map<int64_t, uint64_t> processes_;
  std::map<std::tuple<uint64_t, std::string, bool>, uint64_t, std::less<>> named_;
};

}  // namespace weft::convert::perfetto
