#pragma once

// The stretches of time from which a recorder has omitted events by design.
//
// They are not gaps. At the end of each, the trace has every thread's last events from it, so an interval
// that ends after the stretch is right, wherever it began. An interval that seems to end within one may have
// ended at any earlier time there.

#include <map>
#include <optional>
#include <vector>

#include "model/detail.hpp"

namespace weft::analysis {

class OmittedStretches {
 public:
  // These come in time order. At first nothing is omitted.
  void set_detail(int64_t time_ns, model::Detail detail);
  void omit_thread(int64_t time_ns, int64_t tid);

  bool empty() const { return stretches_.empty(); }
  bool contains(int64_t time_ns) const { return stretch_at(time_ns) != nullptr; }
  /// Since when a thread's events have been omitted, if they are at that time.
  std::optional<int64_t> omitted_since_ns(int64_t tid, int64_t time_ns) const;

  // Each of these gives the last moment from `begin_ns` to `end_ns` at which events were omitted, or
  // `begin_ns`.
  int64_t last_omitted_ns(int64_t tid, int64_t begin_ns, int64_t end_ns) const;
  int64_t last_with_all_omitted_ns(int64_t begin_ns, int64_t end_ns) const;
  int64_t last_with_any_omitted_ns(int64_t begin_ns, int64_t end_ns) const;

 private:
  struct Stretch {
    int64_t begin_ns;
    int64_t end_ns = INT64_MAX;        ///< Not included.
    int64_t all_since_ns = INT64_MAX;  ///< Before this, only some threads are omitted.
    int64_t any_since_ns = INT64_MAX;
    std::map<int64_t, int64_t> since_by_tid;

    int64_t since_ns(int64_t tid) const;
  };

  const Stretch* stretch_at(int64_t time_ns) const;
  int64_t last_ns(int64_t begin_ns, int64_t end_ns, const auto& since_ns_in) const;

  std::vector<Stretch> stretches_;
};

}  // namespace weft::analysis
