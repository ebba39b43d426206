#pragma once

#include <map>

#include "analysis/schedule/interval.hpp"

namespace weft::analysis {

/// Gives each thread a single name, although threads are renamed by exec and prctl.
class ThreadNames {
 public:
  /// The first name that a thread is given stays.
  void offer(const ThreadInfo& thread) {
    if (std::string& name = names_[{thread.tid, thread.birth_ns}]; name.empty()) name = thread.comm;
  }

  /// Of the thread that had the id at that time. Empty if not known.
  std::string_view at(int64_t tid, int64_t time_ns) const {
    const auto next = names_.upper_bound({tid, time_ns});
    if (next == names_.begin() || std::prev(next)->first.first != tid) return {};
    return std::prev(next)->second;
  }
  std::string_view of(const ThreadInfo& thread) const { return at(thread.tid, thread.birth_ns); }

 private:
  std::map<std::pair<int64_t, int64_t>, std::string> names_;  ///< By id and birth.
};

}  // namespace weft::analysis
