#include "capture/sources.hpp"

#include <algorithm>

#include "capture/bpf/bpf_source.hpp"
#include "capture/checkpoints.hpp"
#include "capture/perf/perf_source.hpp"
#include "capture/quotas/quota_source.hpp"
#include "capture/ring/ring_source.hpp"
#include "capture/tracefs/tracefs_source.hpp"

namespace weft::capture {

std::vector<std::unique_ptr<Source>> open_sources(const RecordingPlan& plan) {
  std::vector<std::unique_ptr<Source>> sources;
  const auto kernel_stacks = std::make_shared<KernelStacks>();
  if (plan.checkpoints) sources.push_back(open_checkpoint_source(*plan.checkpoints));
  if (plan.bpf) sources.push_back(open_bpf_source(*plan.bpf, kernel_stacks));
  for (const TracefsPlan& channel : plan.tracefs) sources.push_back(open_tracefs_source(channel));
  if (!plan.perf.empty()) sources.push_back(open_perf_source(plan.perf, plan.program, kernel_stacks));
  if (!plan.tracepoints.empty()) sources.push_back(open_ring_source(plan.tracepoints, plan.trusts_seccomp));
  if (plan.quotas) {
    std::vector<const Source*> others;
    std::ranges::transform(sources, std::back_inserter(others), &std::unique_ptr<Source>::get);
    sources.push_back(open_quota_source(*plan.quotas, [others] {
      std::vector<uint32_t> pids;
      for (const Source* other : others)
        std::ranges::copy(other->followed_processes(), std::back_inserter(pids));
      return pids;
    }));
  }
  return sources;
}

}  // namespace weft::capture
