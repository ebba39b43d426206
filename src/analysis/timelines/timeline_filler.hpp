#pragma once

#include "analysis/spans/span_tracker.hpp"
#include "analysis/timelines/timeline.hpp"

namespace weft::analysis {

/// Hands each event, span and interval of a pass over a trace to the timelines that it falls in.
class TimelineFiller {
 public:
  /// Returns the text for an event. `name` is the span's name if the event begins one. `syscall` is the call
  /// that the event enters or leaves, or `no_syscall`.
  using Describe = std::function<std::string(std::string_view name, const Event&, int32_t syscall)>;

  TimelineFiller(const Reader& reader, StackTable& stacks, std::vector<Timeline>& timelines,
                 const std::optional<EventPair>& between, Describe describe);

  /// Takes every event, before the schedule does.
  void see(const Event& event, const Schedule& schedule);
  void add(const Interval& interval, const Schedule& schedule);
  void lose(const Loss& loss);

 private:
  void advance(int64_t time_ns);
  void begin_span(const Event& event);
  void end_span(const Span& span, const Event& event);
  void add_mark(const Event& event, Lane::MarkKind kind, const Schedule& schedule);

  StackTable& stacks_;
  std::vector<Timeline>& timelines_;
  Describe describe_;
  SpanTracker tracker_;
  std::vector<std::optional<Lane::MarkKind>> mark_kinds_;  ///< By EventType::index.
  std::vector<Timeline*> current_;                         ///< Those that hold the latest event.
  int64_t current_until_ns_ = INT64_MIN;
  int64_t latest_end_ns_ = INT64_MIN;  ///< Of the timelines that have begun.
  std::unordered_map<uint64_t, std::string> open_spans_;
  RawStack stack_;
};

}  // namespace weft::analysis
