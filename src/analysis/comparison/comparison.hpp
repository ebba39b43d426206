#pragma once

// What changed between two recordings of events. In every pair here, the one before comes first.

#include <weft/explain.hpp>
#include <weft/profile.hpp>

namespace weft::analysis {

template <class Item>
using Both = std::array<Item, 2>;

enum class Verdict : uint8_t {
  too_few,  ///< There are too few spans to tell.
  noise,    ///< Two runs of one program can differ as much.
  machine,  ///< The difference is the time for which other programs had the CPU.
  slower,
  faster,
};

/// The mean time that a span spent in one function of the program's own code.
struct FunctionChange {
  std::string name, file;
  uint32_t line = 0;
  Both<int64_t> ns{};
};

struct CauseChange {
  Cause cause = Cause::unknown;
  Both<int64_t> ns{};                     ///< The mean for a span.
  std::vector<FunctionChange> functions;  ///< Ordered as PercentileChange::causes.
};

struct PercentileChange {
  Both<int64_t> ns{};
  Verdict verdict = Verdict::too_few;
  /// Of the spans that are about this long, and only for a difference that is not noise. The cause that does
  /// most to account for it is first.
  std::vector<CauseChange> causes;

  bool is_change() const { return verdict == Verdict::slower || verdict == Verdict::faster; }
  /// As a percentage of the time before. Negative if it is shorter now.
  double percent() const {
    return 100 * (static_cast<double>(ns[1]) - static_cast<double>(ns[0])) /
           static_cast<double>(std::max<int64_t>(ns[0], 1));
  }
};

struct KindChange {
  std::string name;
  std::string request;  ///< If it is about only those of the kind's requests that have this name.
  Both<uint64_t> count{}, unfinished{};
  /// Each has 0 for a recording that has no such span.
  PercentileChange median, p99;
};

/// A function's own part of all the CPU time.
struct ShareChange {
  std::string name, module;
  Both<uint64_t> ns{};
  Both<double> percent{};
};

struct RecordingComparison {
  Both<std::string> paths;
  std::vector<KindChange> kinds;  ///< Those that changed come first, by the time that they gained or lost.
  /// The CPU time in samples. Empty unless both have some.
  std::optional<Both<uint64_t>> cpu_ns;
  std::vector<ShareChange> functions;  ///< Those that changed beyond noise, by how much they grew.

  /// Whether some kind's median or p99 is slower, beyond noise, by more than this.
  bool is_slower_than(double percent) const;
};

/// Of `options`, the spans, `between` and the symbols count. It uses these very readers. Throws Error for a
/// pattern that fits no span.
RecordingComparison compare_recordings(const Both<Reader*>& readers, const ExplainOptions& options);

}  // namespace weft::analysis
