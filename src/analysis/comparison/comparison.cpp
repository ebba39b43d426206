// Each recording is read three times. The first pass measures its spans. The second counts those that lie
// beyond the other recording's, and picks some around each percentile that differs. The third explains those.

#include "analysis/comparison/comparison.hpp"

#include <algorithm>

#include "analysis/comparison/cause_changes.hpp"
#include "analysis/comparison/profile_changes.hpp"
#include "analysis/comparison/recording.hpp"
#include "analysis/profiles/profile_trace.hpp"
#include "base/error.hpp"
#include "model/meaning.hpp"

namespace weft::analysis {
namespace {

/// A percentile of some spans that differs enough to be tested.
struct Suspect {
  PercentileChange* change;
  const Percentile* percentile;
  Both<size_t> probes;
};

void compare_spans(Both<Recording*> recordings, std::vector<KindChange>& kinds) {
  std::map<std::pair<std::string, std::string>, Both<const SpanGroup*>> groups;
  for (const size_t side : {0, 1}) {
    for (const SpanGroup& group : recordings[side]->groups())
      groups[{group.name, group.request}][side] = &group;
  }
  kinds.reserve(groups.size());
  std::vector<Suspect> suspects;
  for (const auto& [names, both] : groups) {
    KindChange& kind = kinds.emplace_back(KindChange{names.first, names.second});
    for (const size_t side : {0, 1}) {
      if (both[side] == nullptr) continue;
      kind.count[side] = both[side]->durations->count();
      kind.unfinished[side] = both[side]->unfinished;
      kind.median.ns[side] = both[side]->durations->percentile_ns(median_percentile.percent);
      kind.p99.ns[side] = both[side]->durations->percentile_ns(tail_percentile.percent);
    }
    const uint64_t count = std::min(kind.count[0], kind.count[1]);
    for (const auto& [change, percentile] :
         {std::pair(&kind.median, &median_percentile), {&kind.p99, &tail_percentile}}) {
      if (count >= percentile->least_count) change->verdict = Verdict::noise;
      const std::optional<Both<int64_t>> cuts = cuts_between(change->ns, *percentile);
      // Even a single span, such as a command, is worth explaining, though one of each proves nothing.
      if (!cuts || count < (percentile == &median_percentile ? 1 : percentile->least_count)) continue;
      suspects.push_back({change,
                          percentile,
                          {recordings[0]->add_probe(*both[0], *percentile, (*cuts)[0]),
                           recordings[1]->add_probe(*both[1], *percentile, (*cuts)[1])}});
    }
  }
  if (suspects.empty()) return;

  for (Recording* const recording : recordings) recording->run_probes();
  std::erase_if(suspects, [&](const Suspect& suspect) {
    PercentileChange& change = *suspect.change;
    if (change.verdict == Verdict::too_few) return false;
    const size_t slow = change.ns[1] > change.ns[0] ? 1 : 0;
    if (!is_more_often(recordings[slow]->exceedances(suspect.probes[slow]),
                       recordings[1 - slow]->exceedances(suspect.probes[1 - slow]), *suspect.percentile))
      return true;
    change.verdict = slow == 1 ? Verdict::slower : Verdict::faster;
    return false;
  });
  for (const size_t side : {0, 1}) {
    std::vector<size_t> probes(suspects.size());
    std::ranges::transform(suspects, probes.begin(),
                           [&](const Suspect& suspect) { return suspect.probes[side]; });
    recordings[side]->explain(probes);
  }
  for (const auto& [change, percentile, probes] : suspects) {
    const Both<ExplainedSample> samples = {recordings[0]->sample(probes[0]),
                                           recordings[1]->sample(probes[1])};
    if (samples[0].spans.empty() || samples[1].spans.empty()) continue;
    change->causes = compare_causes(samples, change->ns[1] > change->ns[0]);
    if (change->is_change() && is_due_to_other_programs(samples, *percentile))
      change->verdict = Verdict::machine;
  }
}

/// Changes come first, and then the kinds that took the most time.
std::pair<bool, double> importance_of(const KindChange& kind) {
  const auto count = static_cast<double>(std::max(kind.count[0], kind.count[1]));
  const auto gain = [](const PercentileChange& change) {
    return change.is_change() ? std::abs(static_cast<double>(change.ns[1] - change.ns[0])) : 0;
  };
  if (kind.median.is_change() || kind.p99.is_change())
    return {true, count * (gain(kind.median) + gain(kind.p99) / 100)};
  return {false, count * static_cast<double>(std::max(kind.median.ns[0], kind.median.ns[1]))};
}

std::optional<Profile> cpu_profile(Reader& reader, const ExplainOptions& options) {
  if (std::ranges::none_of(reader.event_types(), [](const EventType* type) {
        return model::role_of(*type) == model::Role::sample;
      }))
    return {};
  try {
    return profile_trace(reader, {.frames = ProfileOptions::Frames::all, .symbols = options.symbols});
  } catch (const Error& error) {
    if (error.code() != ENODATA) throw;
    return {};
  }
}

}  // namespace

bool RecordingComparison::is_slower_than(double percent) const {
  const auto is_over = [&](const PercentileChange& change) {
    return change.verdict == Verdict::slower && change.percent() > percent;
  };
  return std::ranges::any_of(
      kinds, [&](const KindChange& kind) { return is_over(kind.median) || is_over(kind.p99); });
}

RecordingComparison compare_recordings(const Both<Reader*>& readers, const ExplainOptions& options) {
  RecordingComparison result;
  {
    Recording before(*readers[0], options), after(*readers[1], options);
    compare_spans({&before, &after}, result.kinds);
  }
  std::ranges::sort(result.kinds, [](const KindChange& one, const KindChange& other) {
    if (importance_of(one) != importance_of(other)) return importance_of(one) > importance_of(other);
    return std::tie(one.name, one.request) < std::tie(other.name, other.request);
  });
  if (const std::optional<Profile> before =
          options.spans.empty() ? cpu_profile(*readers[0], options) : std::nullopt) {
    if (const std::optional<Profile> after = cpu_profile(*readers[1], options)) {
      result.cpu_ns = {before->total(), after->total()};
      result.functions = compare_shares({&*before, &*after});
    }
  }
  return result;
}

}  // namespace weft::analysis
