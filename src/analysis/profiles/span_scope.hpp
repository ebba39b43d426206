#pragma once

#include <deque>
#include <map>

#include "analysis/spans/span_tracker.hpp"

namespace weft::analysis {

/// Tracks when each thread is inside the kinds of span that some patterns match. With no patterns, every
/// thread always is. A span belongs to the thread that began it.
class SpanScope {
 public:
  /// `keeps_past` is for take_overlap(). Throws Error for a pattern that fits no span within one thread.
  SpanScope(const Reader& reader, const std::vector<std::string>& patterns, bool keeps_past);
  SpanScope(const SpanScope&) = delete;

  void see(const Event& event) {
    if (!is_wanted_.empty()) track(event);
  }
  void lose(const Loss& loss);
  /// How many of the spans have ended on another thread.
  uint64_t moved_count() const { return moved_count_; }

  /// Whether the thread of the latest event is inside.
  bool contains(const Event& event) const;
  /// How much of a past time the thread spent inside. What came before `end_ns` is then forgotten.
  int64_t take_overlap(int64_t tid, int64_t begin_ns, int64_t end_ns);

 private:
  static constexpr int64_t still_open = INT64_MAX;
  /// A time for which a thread had at least one such span open.
  struct Period {
    int64_t begin_ns;
    int64_t end_ns = still_open;
  };

  bool is_inside(int64_t tid) const;
  void track(const Event& event);
  void leave(const Span& span);
  void close(int64_t tid, int64_t end_ns);

  SpanTracker tracker_;
  std::vector<std::string> patterns_;
  bool keeps_past_;
  std::vector<bool> is_wanted_;                              ///< By kind.
  std::unordered_map<int64_t, std::deque<Period>> periods_;  ///< By thread; none is empty.
  /// By thread, the number and the process of each open span. They need not nest. None is empty.
  std::unordered_map<int64_t, std::map<uint64_t, int64_t>> open_;
  uint64_t moved_count_ = 0;
};

}  // namespace weft::analysis
