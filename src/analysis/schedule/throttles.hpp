#pragma once

#include <deque>
#include <set>
#include <vector>

#include <weft/explain.hpp>

#include "base/id_map.hpp"

namespace weft::analysis {

/// When CPU quotas have lately kept threads from running.
class Throttles {
 public:
  /// A part of a wait for a CPU.
  struct Piece {
    int64_t begin_ns, end_ns;
    const CpuQuota*
        quota;  ///< Null if a quota may or may not have caused it. It lives as long as this object.
  };
  /// Throttling of a cgroup that ended between two times. Which of its threads it held up is not known.
  struct Release {
    int64_t earliest_ns, latest_ns;
    int64_t longest_ns;  ///< The most that it lasted.
    bool is_certain;
  };
  static constexpr int64_t until_it_runs = INT64_MAX;

  /// One thread was throttled. This replaces what has been said of the same wait before.
  void add_wait(int64_t tid, int64_t begin_ns, int64_t end_ns, CpuQuota quota);
  /// For all of a process's threads if `tid` is 0, and for every process if `pid` is too.
  void add_release(int64_t pid, int64_t tid, const Release& release, CpuQuota quota);
  /// The thread has a CPU, or is no longer followed.
  void end_wait(int64_t tid, int64_t time_ns) {
    if (!order_.empty()) [[unlikely]]
      close(tid, time_ns);
  }

  /// The pieces of a whole runnable interval, in order and without overlaps. They need not cover it.
  std::vector<Piece> pieces_of(int64_t pid, int64_t tid, int64_t begin_ns, int64_t end_ns) const;

 private:
  struct Entry {
    int64_t begin_ns, end_ns;
    int64_t earliest_end_ns;  ///< Only of a release.
    const CpuQuota* quota;
    bool is_release;
  };
  using Entries = std::deque<Entry>;

  static int64_t key_of(int64_t id, bool is_process) { return 2 * id + (is_process ? 1 : 0); }
  static void add_pieces(const Entry& entry, int64_t begin_ns, int64_t end_ns, std::vector<Piece>& pieces);
  void add(int64_t key, const Entry& entry);
  void close(int64_t tid, int64_t time_ns);

  IdMap<Entries> entries_;     ///< Oldest first.
  std::deque<int64_t> order_;  ///< The key of every entry, oldest first.
  int64_t forgotten_until_ns_ = INT64_MIN;
  std::set<CpuQuota> quotas_;
};

}  // namespace weft::analysis
