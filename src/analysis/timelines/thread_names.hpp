#pragma once

#include <map>

#include "analysis/same_process.hpp"
#include "analysis/schedule/interval.hpp"

namespace weft::analysis {

/// Gives each thread a single name, although threads are renamed by exec and prctl.
class ThreadNames {
 public:
  /// The first name that a thread is given stays.
  void offer(const ThreadInfo& thread) {
    if (Name& name = names_[{thread.tid, thread.birth_ns}]; name.text.empty())
      name = {thread.comm, thread.pid};
  }

  /// Of the thread that had the id at that time. Empty if not known.
  std::string_view at(int64_t tid, int64_t time_ns) const {
    const Name* const name = find(tid, time_ns);
    return name != nullptr ? name->text : std::string_view();
  }
  /// The view may be of `thread`.
  std::string_view of(const ThreadInfo& thread) const {
    const Name* const name = find(thread.tid, thread.birth_ns);
    if (name == nullptr) return {};
    return may_be_same_process(name->pid, thread.pid) ? name->text : thread.comm;
  }

 private:
  struct Name {
    std::string text;
    int64_t pid = 0;
  };

  const Name* find(int64_t tid, int64_t time_ns) const {
    const auto next = names_.upper_bound({tid, time_ns});
    return next == names_.begin() || std::prev(next)->first.first != tid ? nullptr : &std::prev(next)->second;
  }

  std::map<std::pair<int64_t, int64_t>, Name> names_;  ///< By id and birth.
};

}  // namespace weft::analysis
