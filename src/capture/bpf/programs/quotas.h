#pragma once

// The waits for a CPU that a cgroup's quota causes. No tracepoint reports them, so the programs note each
// cgroup's total of throttled time as a thread starts to wait, and see whether it has grown when the thread
// runs.
//
// From Linux 6.18 a thread throttles itself as it returns to user mode, so it is throttled exactly if it says
// so as it leaves its CPU. Before, the kernel takes a cgroup's whole queue off a CPU, also with threads that
// have been preempted or are woken later.

#include "capture/bpf/programs/event_ring.h"
#include "capture/bpf/programs/waits.h"

enum {
  QUOTA_CHECK_PERIOD_NS = 1000 * 1000,
  FIRST_FAIR_PRIORITY = 100,  ///< Quotas do not apply to real-time threads.
};

static __always_inline bool has_quotas(void) {
  return bpf_core_field_exists(struct task_struct, sched_task_group) &&
         bpf_core_field_exists(struct task_group, parent) && bpf_core_field_exists(struct task_group, css) &&
         bpf_core_field_exists(struct task_group, cfs_bandwidth.quota) &&
         bpf_core_field_exists(struct task_group, cfs_bandwidth.period) &&
         bpf_core_field_exists(struct task_group, cfs_bandwidth.throttled_time) &&
         bpf_core_field_exists(struct task_group, cfs_bandwidth.throttled_cfs_rq) &&
         bpf_core_field_exists(struct task_group, cfs_bandwidth.period_timer.node.expires);
}

static __always_inline bool throttles_each_task(void) {
  return bpf_core_field_exists(struct task_struct, throttled);
}

static __always_inline bool is_limited(struct task_group* group) {
  return BPF_CORE_READ(group, cfs_bandwidth.quota) != ~0ULL;
}

static __always_inline bool is_throttled_on_some_cpu(struct task_group* group) {
  return (__u64)BPF_CORE_READ(group, cfs_bandwidth.throttled_cfs_rq.next) !=
         ADDRESS_OF(group, struct task_group, cfs_bandwidth.throttled_cfs_rq);
}

/// Changes whenever the queue has been throttled, by its own cgroup's quota or by one above.
static __always_inline __u64 throttle_clock_of(struct cfs_rq* queue) {
  return bpf_core_field_exists(queue->throttled_clock_pelt_time)
             ? BPF_CORE_READ(queue, throttled_clock_pelt_time)
             : bpf_ktime_get_ns();
}

static __always_inline struct kernfs_node* parent_of_node(struct kernfs_node* node) {
  if (bpf_core_field_exists(node->__parent)) return BPF_CORE_READ(node, __parent);
  return bpf_core_field_exists(node->parent) ? BPF_CORE_READ(node, parent) : 0;
}

/// `throttled_ns` is by how much the group's total has grown during the wait. This and the next two are
/// global, to be verified once.
__noinline int send_throttle(struct quota_wait* wait, __u64 address, __u64 throttled_ns, __u64 now_ns,
                             enum record_kind kind) {
  struct task_group* const group = (struct task_group*)address;
  struct cpu_state* const cpu = this_cpu();
  __u64 stamp = 0;
  struct throttle_record* const record =
      cpu && wait && has_quotas() ? reserve(cpu, sizeof *record, INTERRUPTS_ON, &stamp) : 0;
  if (!record) return 0;
  fill_header(&record->header, kind, now_ns, cpu->lost_count);
  record->tid = wait->tid;
  record->began_throttled = wait->began_throttled;
  record->runnable_since_ns = wait->since_ns;
  record->throttled_ns = throttled_ns;
  record->quota_ns = BPF_CORE_READ(group, cfs_bandwidth.quota);
  record->period_ns = BPF_CORE_READ(group, cfs_bandwidth.period);
  record->next_refill_ns = BPF_CORE_READ(group, cfs_bandwidth.period_timer.node.expires);
  record->path_state = PATH_CUT;
  // In the ring, the verifier follows no value from step to step.
  volatile __u32* const size = &record->path_size;
  *size = 0;
  struct kernfs_node* node = BPF_CORE_READ(group, css.cgroup, kn);
#pragma nounroll
  for (int level = 0; level < QUOTA_LEVELS; ++level) {
    struct kernfs_node* const parent = parent_of_node(node);
    if (!parent || BPF_CORE_READ(node, id) == control.cpu_root_id) {
      record->path_state = PATH_WHOLE;
      break;
    }
    const __u64 used = *size;
    if (used >= WEFT_WAIT_PATH_BYTES) break;
    const long length =
        bpf_probe_read_kernel_str(record->path + used, WEFT_COMPONENT_BYTES, BPF_CORE_READ(node, name));
    if (length <= 0) break;
    *size = (__u32)(used + length);
    node = parent;
  }
  submit(record, stamp);
  return 0;
}

/// Returns whether any quota applies.
__noinline int note_quotas(struct quota_wait* wait, bool is_queue_throttled) {
  if (!wait || !has_quotas()) return false;
  struct task_group *group = (struct task_group*)wait->group, *throttler = 0;
  bool is_any_limited = false;
#pragma nounroll
  for (int level = 0; level < QUOTA_LEVELS; ++level) {
    struct task_group* const parent = BPF_CORE_READ(group, parent);
    if (!parent) break;
    wait->throttled_ns[level] = BPF_CORE_READ(group, cfs_bandwidth.throttled_time);
    if (is_limited(group)) {
      is_any_limited = true;
      if (!throttler && is_throttled_on_some_cpu(group)) throttler = group;
    }
    group = parent;
  }
  // The trace may end before the wait does.
  wait->is_announced = is_queue_throttled && throttler;
  if (wait->is_announced) send_throttle(wait, (__u64)throttler, 0, wait->since_ns, RECORD_THROTTLE_BEGIN);
  return is_any_limited;
}

/// Reports the quota that has throttled longest during the wait.
__noinline int report_quotas(struct quota_wait* wait, bool was_queue_throttled, __u64 now_ns) {
  if (!wait || !has_quotas()) return 0;
  struct task_group* group = (struct task_group*)wait->group;
  // These are kept in the map, so that the verifier sees every step alike.
  volatile struct quota_wait* const best = wait;
  best->longest_ns = best->throttler = 0;
#pragma nounroll
  for (int level = 0; level < QUOTA_LEVELS; ++level) {
    struct task_group* const parent = BPF_CORE_READ(group, parent);
    if (!parent) break;
    const __u64 grown_ns = BPF_CORE_READ(group, cfs_bandwidth.throttled_time) - wait->throttled_ns[level];
    if (is_limited(group) && grown_ns >= best->longest_ns) {
      best->longest_ns = grown_ns;
      best->throttler = (__u64)group;
    }
    group = parent;
  }
  const __u64 throttled_ns = was_queue_throttled ? wait->longest_ns : 0;
  // A woken thread may have gone to another CPU than the throttled one that it last ran on.
  const bool is_retracted = wait->is_announced && !wait->began_throttled;
  if (wait->throttler != 0 && (throttled_ns != 0 || is_retracted))
    send_throttle(wait, wait->throttler, throttled_ns, now_ns, RECORD_THROTTLE_END);
  return 0;
}

enum runnable_reason { LEFT_CPU, WOKEN, WOKEN_ON_CPU };

/// As a thread starts to wait for a CPU.
static __always_inline void begin_quota_wait(struct task_struct* task, struct thread* thread,
                                             enum runnable_reason reason, __u64 now_ns) {
  if (!has_quotas()) return;
  struct quota_wait* const wait = &thread->quota;
  if (throttles_each_task()) {
    if (reason != LEFT_CPU || !task->throttled) return;
  } else if (wait->group == (__u64)task->sched_task_group && now_ns < wait->unlimited_until_ns) {
    return;
  }
  struct cfs_rq* const queue = BPF_CORE_READ(task, se.cfs_rq);
  const bool is_throttled = throttles_each_task() || (bpf_core_field_exists(queue->throttle_count) &&
                                                      BPF_CORE_READ(queue, throttle_count) != 0);
  wait->tid = thread->tid;
  wait->since_ns = now_ns;
  wait->switch_count = switch_count_of(task) + (reason == WOKEN_ON_CPU ? 1 : 0);
  wait->began_throttled = is_throttled && reason == LEFT_CPU;
  wait->group = (__u64)BPF_CORE_READ(task, sched_task_group);
  wait->queue = (__u64)queue;
  wait->queue_clock = throttle_clock_of(queue);
  wait->is_open =
      task->prio >= FIRST_FAIR_PRIORITY && note_quotas(wait, is_throttled && reason != WOKEN_ON_CPU);
  wait->unlimited_until_ns = wait->is_open ? 0 : now_ns + QUOTA_CHECK_PERIOD_NS;
}

/// As it gets one.
static __always_inline void end_quota_wait(struct task_struct* task, struct thread* thread, __u64 now_ns) {
  struct quota_wait* const wait = &thread->quota;
  if (!has_quotas() || !wait->is_open) return;
  wait->is_open = false;
  // After a pause, the note may be of an earlier wait.
  if (wait->switch_count != switch_count_of(task)) return;
  if (wait->group != (__u64)BPF_CORE_READ(task, sched_task_group)) return;
  struct cfs_rq* const queue = BPF_CORE_READ(task, se.cfs_rq);
  const bool may_be_throttled =
      wait->began_throttled || wait->queue != (__u64)queue || wait->queue_clock != throttle_clock_of(queue);
  if (may_be_throttled || wait->is_announced) report_quotas(wait, may_be_throttled, now_ns);
}
