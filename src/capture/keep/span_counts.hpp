#pragma once

// Counts every span by its kind and length, and writes each period's counts as weft:span_counts events.

#include "capture/span_layouts.hpp"
#include "formats/ctf_writer/sink_group.hpp"
#include "spans/durations.hpp"
#include "spans/request_names.hpp"
#include "spans/span_pairer.hpp"

namespace weft::capture {

class SpanCounts {
 public:
  SpanCounts(ctf_writer::SinkGroup& sinks, const SpanLayouts& layouts, uint64_t threshold_ns,
             uint64_t start_ns);

  void see_begin(uint32_t family) { ++kind_of(family).unaccounted; }
  /// Gives the Span::name_number of a request.
  uint32_t number_name(uint32_t family, std::string_view request) {
    return kind_of(family).names.number_of(request);
  }
  void see_end(const spans::Span& span, bool is_tail_call) {
    Kind& kind = kind_of(span.family);
    --kind.unaccounted;
    if (span.name_number != spans::Span::no_name)
      kind.period.by_name[span.name_number].add(span.duration_ns());
    kind.period.durations.add(span.duration_ns());
    kind.period.slow += span.duration_ns() > threshold_ns_ ? 1 : 0;
    kind.period.tail_calls += is_tail_call ? 1 : 0;
  }
  void see_end_without_begin(uint32_t family) { ++kind_of(family).period.unpaired; }
  void see_cut(const spans::Span& span) {
    --kind_of(span.family).unaccounted;
    ++kind_of(span.family).period.cut;
  }

  uint64_t period_end_ns() const { return period_end_ns_; }
  /// Ends the period at that time, up to which `pairer` has had the events.
  void end_period(uint64_t time_ns, const spans::SpanPairer& pairer);
  /// Writes the counts again that --max-size has removed, as one total for each kind.
  void replace_removed();

  /// Of the periods that have ended.
  uint64_t count() const { return count_; }
  uint64_t slow_count() const { return slow_count_; }
  bool has_seen_spans() const { return !kinds_.empty(); }

 private:
  struct Counts {
    spans::Durations durations;
    std::map<uint32_t, spans::Durations> by_name;  ///< Of requests.
    uint64_t slow = 0, tail_calls = 0, cut = 0, unpaired = 0;
    uint64_t end_ns = 0;
    // At its end.
    uint64_t open = 0;
    std::vector<int64_t> slow_open_since_ns;  ///< The oldest few.

    void add(const Counts& later);
  };
  struct Kind {
    Counts period;
    spans::RequestNames names;
    /// Beginnings whose span has not been counted in any way. Those that are not open were left without an
    /// end.
    int64_t unaccounted = 0;
    uint64_t written_open = 0;
    std::vector<int64_t> written_open_since_ns;
  };
  using CountsByFamily = std::map<uint32_t, Counts>;

  Kind& kind_of(uint32_t family) {
    if (family >= kinds_.size()) [[unlikely]]
      kinds_.resize(family + 1);
    return kinds_[family];
  }
  // These return the size of what they have written.
  size_t write(uint32_t family, const Counts& counts, uint64_t begin_ns, bool is_total);
  size_t write_event(uint32_t family, std::string_view request, const Counts& counts, uint64_t begin_ns,
                     bool is_total);

  ctf_writer::SinkGroup& sinks_;
  ctf_writer::EventSink& sink_;
  ctf_writer::EventId id_;
  const SpanLayouts& layouts_;
  int64_t threshold_ns_;
  uint64_t start_ns_;
  uint64_t period_begin_ns_;
  uint64_t period_end_ns_;
  std::vector<Kind> kinds_;  ///< By family.
  uint64_t count_ = 0, slow_count_ = 0;

  std::map<uint64_t, CountsByFamily> by_generation_;
  CountsByFamily removed_;
  uint64_t first_generation_ = 0;
};

}  // namespace weft::capture
