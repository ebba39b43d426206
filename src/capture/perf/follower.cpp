#include "capture/perf/follower.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/units.hpp"

namespace weft::capture {
namespace {

/// For the files that are opened later: the trace's, and the mapped binaries.
constexpr uint64_t spare_descriptors = 128;
/// An event takes over a kilobyte of the kernel's memory, and some microseconds to open and to close.
constexpr uint64_t max_cheap_descriptors = 8192;

bool can_open_for_cgroup(const Cgroup& cgroup) {
  perf_event_attr attributes = perf_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
  const PerfScope scope = {PerfScope::cgroup, cgroup.folder.get()};
  prepare_leader(attributes, scope);
  return static_cast<bool>(open_perf_event(attributes, scope, static_cast<uint32_t>(::sched_getcpu())));
}

bool holds_recorder(const Cgroup& cgroup) {
  return std::ranges::binary_search(cgroup.list_processes(), static_cast<uint32_t>(::getpid()));
}

/// That takes CAP_SYS_RESOURCE. The events may take up to a sixteenth of the machine's memory.
bool raise_hard_descriptor_limit(uint64_t count) {
  constexpr uint64_t event_bytes = 2048;
  const uint64_t memory_bytes = static_cast<uint64_t>(::sysconf(_SC_PHYS_PAGES)) * ::getpagesize();
  const rlimit limit = {count, count};
  return count * event_bytes <= memory_bytes / 16 && ::setrlimit(RLIMIT_NOFILE, &limit) == 0;
}

}  // namespace

std::shared_ptr<const Cgroup> choose_perf_cgroup(const Target& target, const FollowerNeeds& needs) {
  // A uprobe for a cgroup would be put into every process on the machine that maps its file. And a CPU's
  // counters cannot be shared out among threads once some of their records are filtered out.
  if (target.kind == Target::cgroup && !needs.has_probes && can_open_for_cgroup(*target.group) &&
      !(needs.has_counters && holds_recorder(*target.group)))
    return target.group;

  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  const std::vector<uint32_t> tids = list_target_threads(target);
  const uint64_t needed = tids.size() * needs.descriptors_per_set;
  const uint64_t needed_limit = needed + list_folder("/proc/self/fd").size() + spare_descriptors;
  const bool fits = tids.size() <= 1 || needed_limit <= limit.rlim_cur;
  if (fits && needed <= max_cheap_descriptors) return nullptr;

  const bool may_widen = target.kind == Target::running && !needs.has_probes && !needs.has_counters;
  if (std::optional<Cgroup> common = may_widen ? find_common_perf_cgroup(tids) : std::nullopt) {
    if (can_open_for_cgroup(*common)) return std::make_shared<Cgroup>(std::move(*common));
  }
  if (fits || raise_hard_descriptor_limit(needed_limit)) return nullptr;
  throw Error(
      EMFILE, "cannot record samples, probes or events with stacks of so many threads",
      fmt::format("perf needs {} descriptors for each of {}, and the hard limit is {}",
                  needs.descriptors_per_set, format_count_of(tids.size(), "thread"), limit.rlim_cur),
      fmt::format("raise 'ulimit -Hn' to {}{}", needed_limit,
                  may_widen
                      ? "; or put the program in a cgroup of its own, as a systemd unit or a container is, "
                        "and run weft with sudo"
                      : ""));
}

}  // namespace weft::capture
