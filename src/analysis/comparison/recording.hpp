#pragma once

#include "analysis/comparison/noise.hpp"
#include "analysis/explain/slowest_spans.hpp"

namespace weft::analysis {

/// The spans of one kind, or those of its requests that have one name.
struct SpanGroup {
  std::string name, request;
  uint32_t kind = 0, name_number = Span::no_name;
  const spans::Durations* durations = nullptr;
  uint64_t unfinished = 0;
};

struct ExplainedSample {
  const Explanation* explanation = nullptr;
  std::vector<const ExplainedSpan*> spans;
};

/// One side of a comparison. Its functions are called in the order that they have here.
class Recording {
 public:
  Recording(Reader& reader, const ExplainOptions& options);
  const std::vector<SpanGroup>& groups() const { return groups_; }

  /// Asks how many of a group's spans are longer than a cut, and for a sample of those around a percentile.
  /// Returns the number by which the other functions know it.
  size_t add_probe(const SpanGroup& group, const Percentile& percentile, int64_t cut_ns);
  void run_probes();
  Exceedances exceedances(size_t probe) const;

  void explain(const std::vector<size_t>& probes);
  ExplainedSample sample(size_t probe) const;

 private:
  struct Probe {
    const SpanGroup* group;
    int64_t cut_ns, band_from_ns, band_to_ns;
    uint64_t band_count;  ///< About so many spans are in the band.
    ExceedanceCounter counter;
    uint64_t seen_in_band = 0;
    std::vector<SlowSpan> picked;
  };

  void see(const Span& span, Probe& probe, uint64_t sample_size) const;

  Reader& reader_;
  ExplainOptions options_;
  Symbolizer symbolizer_;
  StackTable stacks_{symbolizer_};
  SlowestSpans measured_;
  std::vector<SpanGroup> groups_;
  std::vector<Probe> probes_;
  Explanation explanation_;
  std::map<uint64_t, size_t> explained_;  ///< From a span's number to its place in the explanation.
};

}  // namespace weft::analysis
