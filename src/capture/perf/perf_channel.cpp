#include "capture/perf/perf_channel.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/text.hpp"
#include "capture/perf/cpus.hpp"
#include "capture/perf/sample.hpp"
#include "capture/perf/sample_events.hpp"
#include "capture/perf/x86/registers.hpp"
#include "capture/stacks/kernel_stacks.hpp"

namespace weft::capture {
namespace {

/// Room for 2,000 stacks of waiting threads. A kernel without preemption keeps its CPU while it clears a
/// ring, which for a larger one delays the program by over 10 ms.
constexpr uint64_t scheduler_ring_bytes = 32 * mebibyte;

std::vector<PerfRing> open_rings(const PerfPlan& plan) {
  const uint64_t cpus = present_cpus().size();
  const uint64_t memory_bytes = static_cast<uint64_t>(::sysconf(_SC_PHYS_PAGES)) * ::getpagesize();
  const bool has_events = !plan.kernel_events.empty() || !plan.probes.empty();
  const bool has_stacks = plan.contexts.has_user_stack || plan.sample_hz != 0;
  // A record takes all of the room for its stack, however little of it is filled.
  const uint64_t record_bytes = 1024 + (has_stacks ? plan.contexts.stack_bytes : 0);
  // Enough to last while the recorder waits some tens of milliseconds for a CPU.
  const uint64_t records =
      (has_events ? (plan.contexts.has_user_stack ? 4096 : 16384) : 64) + plan.sample_hz / 4;
  const uint64_t share_bytes = std::min(1024 * mebibyte, memory_bytes / 16) / cpus;
  const uint64_t needed_bytes =
      plan.has_scheduler_stacks
          ? scheduler_ring_bytes
          : records * (plan.contexts.has_user_stack || !has_events ? record_bytes : 1024);
  // A flight recorder's --buffer is sized for unwound stacks, and would be far too small for the raw copies.
  const bool is_size_given = plan.buffer_bytes != 0 && !(plan.overwrite && plan.is_for_explain);
  return PerfRing::open_all(is_size_given ? plan.buffer_bytes : std::min(needed_bytes, share_bytes),
                            2 * record_bytes, PerfRing::Waking::when_partly_full);
}

uint64_t find_read_format(bool is_group) {
  perf_event_attr attributes = perf_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
  attributes.exclude_kernel = 1;
  attributes.read_format = PERF_FORMAT_LOST;
  return (can_open_perf_event(attributes) ? PERF_FORMAT_LOST : 0) | (is_group ? PERF_FORMAT_GROUP : 0);
}

std::string name_of(const PerfKind& kind) {
  if (kind.source == PerfKind::tracepoint) return kind.event.selected.event.format.full_name();
  if (kind.source == PerfKind::page_fault) return "page faults";
  if (kind.source == PerfKind::own_switch) return "context switches";
  return kind.source == PerfKind::clock ? "CPU samples" : "counters";
}

}  // namespace

PerfChannel::PerfChannel(const PerfPlan& plan)
    : plan_(plan),
      counters_(plan.contexts.counters),
      read_format_(find_read_format(!counters_.empty())),
      rings_(open_rings(plan)) {
  if (plan.sample_hz != 0) add_clock();
  if (plan.samples_faults) add_page_faults();
  if (plan.has_own_switches) add_own_switches();
  // Without this, what a thread counts just before it moves to another CPU shows only when it comes back.
  const perf_event_attr switches = sampling_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES);
  if (!counters_.empty() && can_open_perf_event(switches)) kinds_.push_back({PerfKind::switch_out, switches});
}

perf_event_attr PerfChannel::sampling_attributes(uint32_t type, uint64_t config) const {
  perf_event_attr attributes = perf_attributes(type, config);
  attributes.sample_period = 1;
  attributes.sample_type = common_sample_type | (counters_.empty() ? 0 : PERF_SAMPLE_READ);
  attributes.read_format = read_format_;
  return attributes;
}

StackRequest PerfChannel::requested_stacks() const {
  const Contexts& contexts = plan_.contexts;
  return {contexts.has_kernel_stack ? contexts.stack_depth : 0,
          contexts.has_user_stack ? contexts.stack_bytes : 0};
}

void PerfChannel::add_kind(PerfKind kind, StackRequest stacks) {
  perf_event_attr& attributes = kind.attributes;
  kind.kernel_depth = stacks.kernel_depth;
  if (stacks.kernel_depth != 0) {
    attributes.sample_type |= PERF_SAMPLE_CALLCHAIN;
    attributes.exclude_callchain_user = 1;
    attributes.sample_max_stack = KernelStacks::frames_to_ask(stacks.kernel_depth);
  }
  if (stacks.user_bytes != 0) {
#ifndef __x86_64__
    throw Error(ENOTSUP, "cannot record user stacks", "weft can unwind only x86-64 code");
#endif
    attributes.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attributes.sample_regs_user = x86::all_registers;
    attributes.sample_stack_user = stacks.user_bytes;
    if (kind.source == PerfKind::clock) {
      // Go reads the clock on another stack than its callers', to which only frame pointers lead.
      attributes.sample_type |= PERF_SAMPLE_CALLCHAIN;
      attributes.exclude_callchain_kernel = stacks.kernel_depth == 0;
      attributes.exclude_callchain_user = 0;
      attributes.sample_max_stack = static_cast<uint16_t>(KernelStacks::most_frames());
    }
  }
  kinds_.push_back(std::move(kind));
}

void PerfChannel::add_clock() {
  check_sample_rate(plan_.sample_hz);
  perf_event_attr attributes = sampling_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
  attributes.sample_period = sample_period_ns(plan_.sample_hz);
  attributes.exclude_idle = 1;
  if (!can_open_perf_event(attributes) && errno == EACCES) {
    if (plan_.contexts.has_kernel_stack) throw perf_error(EACCES, "kernel stacks");
    misses_kernel_samples_ = true;
    attributes.exclude_kernel = attributes.exclude_hv = 1;
  }
  const Contexts& contexts = plan_.contexts;
  const bool has_kernel_stack = contexts.has_kernel_stack || plan_.has_scheduler_stacks;
  add_kind({PerfKind::clock, attributes},
           {has_kernel_stack ? contexts.stack_depth : 0, contexts.stack_bytes});
}

void PerfChannel::add_page_faults() {
  perf_event_attr attributes = sampling_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS);
  // With the period in its samples, a software event is sampled every time.
  attributes.sample_period = faults_per_sample;
  attributes.sample_type &= ~uint64_t{PERF_SAMPLE_PERIOD};
  attributes.exclude_kernel = attributes.exclude_hv = misses_kernel_samples_;
  add_kind({PerfKind::page_fault, attributes}, {.user_bytes = std::min(plan_.contexts.stack_bytes, 8192U)});
}

void PerfChannel::add_own_switches() {
  perf_event_attr attributes = sampling_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
  attributes.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
  attributes.exclude_kernel = attributes.context_switch = attributes.sample_id_all = 1;
  // A thread's events are gone by its last switch, so its exit record takes the place of that switch.
  attributes.task = 1;
  add_kind({PerfKind::own_switch, attributes}, {});
}

void PerfChannel::add(PerfEvent event, StackRequest stacks) {
  perf_event_attr attributes = sampling_attributes(PERF_TYPE_TRACEPOINT, event.selected.event.format.id);
  attributes.sample_type |= PERF_SAMPLE_RAW;
  add_kind({PerfKind::tracepoint, attributes, std::move(event)}, stacks);
}

bool PerfChannel::open(const PerfScope& scope, EventSetId set) {
  return std::ranges::all_of(rings_, [&](const PerfRing& ring) {
    return !can_follow_on(scope, ring.cpu()) || open_on(scope, ring, sets_[set]);
  });
}

bool PerfChannel::open_on(const PerfScope& scope, const PerfRing& ring, Set& set) {
  // A sample can read only the counters of its own group.
  int leader = -1;
  for (size_t index = 0; index < counters_.attributes().size(); ++index) {
    perf_event_attr attributes = counters_.attributes()[index];
    attributes.read_format = read_format_;
    // Multiplexing of the hardware counters would silently switch the whole group off.
    attributes.pinned = leader < 0;
    const int event = open_event(attributes, scope, ring.cpu(), set, leader,
                                 "the counter " + plan_.contexts.counters[index].name);
    if (event < 0) return false;
    if (leader < 0) leader = event;
  }
  for (PerfKind& kind : kinds_) {
    const int event = open_event(kind.attributes, scope, ring.cpu(), set, leader, name_of(kind));
    if (event < 0) return false;
    ring.add_event(set.events.back());
    uint64_t id = 0;
    ::ioctl(event, PERF_EVENT_IOC_ID, &id);
    kinds_by_id_[id] = &kind;
    set.ids.push_back(id);
    const std::string& filter = kind.event.selected.filter;
    if (!filter.empty() && ::ioctl(event, PERF_EVENT_IOC_SET_FILTER, filter.c_str()) != 0) {
      throw Error(EINVAL, fmt::format("cannot use the filter '{}' on {}", filter, name_of(kind)),
                  "the kernel refuses it",
                  "record the event once with no stacks or counters, to see the kernel's reason");
    }
  }
  return true;
}

int PerfChannel::open_event(perf_event_attr attributes, const PerfScope& scope, uint32_t cpu, Set& set,
                            int leader, const std::string& name) {
  prepare_leader(attributes, scope);
  if (leader >= 0) attributes.disabled = attributes.enable_on_exec = 0;
  Descriptor event = open_perf_event(attributes, scope, cpu, leader);
  if (!event) {
    const int code = errno;
    if (code == ESRCH) return -1;
    if (code == EINVAL && attributes.inherit && (attributes.sample_type & PERF_SAMPLE_READ) != 0) {
      throw Error(
          code, fmt::format("cannot record {} with counters", name),
          "before Linux 6.12 a program's new threads cannot inherit them",
          "record a cgroup with --cgroup or the whole system with -a, or leave out the perf: contexts");
    }
    if (code == E2BIG)
      throw Error(code, "cannot record so many kinds of event with counters", {}, "pick fewer with -e");
    throw perf_error(code, name, scope);
  }
  if (leader < 0) set.leaders.push_back({cpu, event.get()});
  return set.events.emplace_back(std::move(event)).get();
}

void PerfChannel::enable(EventSetId set) {
  for (const Leader& leader : sets_[set].leaders) ::ioctl(leader.descriptor, PERF_EVENT_IOC_ENABLE, 0);
}

void PerfChannel::close(EventSetId set) {
  const auto closed = sets_.extract(set);
  if (!closed) return;
  for (const Leader& leader : closed.mapped().leaders)
    closed_sets_lost_by_cpu_[leader.cpu] += read_lost(leader);
  for (const uint64_t id : closed.mapped().ids) kinds_by_id_.erase(id);
}

void PerfChannel::set_enabled(bool is_enabled) {
  for (const auto& [id, set] : sets_) {
    for (const Leader& leader : set.leaders)
      ::ioctl(leader.descriptor, is_enabled ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
  }
}

PerfKind* PerfChannel::kind_of(uint64_t id) const {
  const auto found = kinds_by_id_.find(id);
  return found == kinds_by_id_.end() ? nullptr : found->second;
}

void PerfChannel::flush_lost_records() const {
  // While a thread that has inherited a group lives, the kernel gives its count, 0, as that of the group.
  if ((read_format_ & PERF_FORMAT_LOST) != 0 && counters_.empty()) return;
  for (const PerfRing& ring : rings_) ring.flush_lost_record();
}

uint64_t PerfChannel::read_lost(const Leader& leader) const {
  if ((read_format_ & PERF_FORMAT_LOST) == 0) return 0;
  // Each event has its value, then its losses. A group's are preceded by their count.
  const size_t first = counters_.empty() ? 1 : 2;
  std::vector<uint64_t> words(1 + 2 * (counters_.attributes().size() + kinds_.size()));
  const ssize_t size = ::read(leader.descriptor, words.data(), words.size() * sizeof(uint64_t));
  uint64_t count = 0;
  for (size_t index = first; static_cast<ssize_t>(index * sizeof(uint64_t)) < size; index += 2)
    count += words[index];
  return count;
}

uint64_t PerfChannel::count_lost(uint32_t cpu) const {
  const auto closed = closed_sets_lost_by_cpu_.find(cpu);
  uint64_t count = closed != closed_sets_lost_by_cpu_.end() ? closed->second : 0;
  for (const auto& [id, set] : sets_) {
    for (const Leader& leader : set.leaders) count += leader.cpu == cpu ? read_lost(leader) : 0;
  }
  return count;
}

}  // namespace weft::capture
