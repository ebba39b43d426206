#include "capture/sources.hpp"

#include "capture/checkpoints.hpp"
#include "capture/perf/perf_source.hpp"
#include "capture/ring/ring_source.hpp"
#include "capture/tracefs/tracefs_source.hpp"

namespace weft::capture {

std::vector<std::unique_ptr<Source>> open_sources(const RecordingPlan& plan) {
  std::vector<std::unique_ptr<Source>> sources;
  if (plan.checkpoints) sources.push_back(open_checkpoint_source(*plan.checkpoints));
  for (const TracefsPlan& channel : plan.tracefs) sources.push_back(open_tracefs_source(channel));
  if (!plan.perf.empty()) sources.push_back(open_perf_source(plan.perf, plan.program));
  if (!plan.tracepoints.empty()) sources.push_back(open_ring_source(plan.tracepoints, plan.trusts_seccomp));
  return sources;
}

}  // namespace weft::capture
