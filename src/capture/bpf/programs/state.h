#pragma once

// The maps and the state that all the programs share.

#include "capture/bpf/programs/kernel_types.h"
#include "capture/bpf/records.h"

const volatile struct settings settings SEC(".rodata.settings");
volatile struct control control SEC(".data.control");

enum { SITE_SLOTS = 16 };

/// What a thread's waits at one site have been like.
struct site_history {
  __u16 site;
  __u16 sampled_ms;
  __u32 typical_us;
  __u32 unsampled_us;
};

enum { QUOTA_LEVELS = 12 };

/// A thread's wait for a CPU, under the quotas of its cgroup and of those above; see quotas.h.
struct quota_wait {
  bool is_open;
  bool began_throttled;
  bool is_announced;  ///< By a RECORD_THROTTLE_BEGIN.
  __s32 tid;
  __u64 group;
  __u64 unlimited_until_ns;  ///< Until then, `group` is taken to have no quota.
  __u32 switch_count;        ///< Tells which wait it is of.
  __u64 since_ns;
  __u64 queue, queue_clock;
  __u64 throttler, longest_ns;
  __u64 throttled_ns[QUOTA_LEVELS];  ///< The totals at `since_ns`, from the thread's own cgroup upwards.
};

struct thread {
  __s32 tid, pid;
  bool is_followed;  ///< Its children and mappings are tracked.
  bool is_recorded;  ///< Its events are, too.
  bool keeps_stack;  ///< Of the present wait.
  bool is_listed;    ///< The iterator has given the present wait's stack.
  __u32 switch_count;
  __u64 off_cpu_since_ns;  ///< 0 while it has a CPU, or has not been seen to leave one.
  __u64 woken_ns;
  __u64 idle_ns;    ///< As in socket_record.
  __u64 registers;  ///< Their address, which never changes.
  struct wait_place wait;
  struct file* file;              ///< That the wait is on; null for none.
  __u64 fault_ip, fault_address;  ///< Of its last page fault outside the kernel.
  __s16 resumable_syscall;        ///< What restart_syscall would go on with.
  __u64 last_mapping;             ///< The kernel announces some more than once.
  __u64 goroutine;                ///< The last that it was seen to run.
  __u64 go_thread;                ///< Tells whether `go_threads` has it.
  struct site_history sites[SITE_SLOTS];
  struct quota_wait quota;
};

// Storage is never made inside the scheduler, where allocating could wake a thread under its own locks.
struct {
  __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, int);
  __type(value, struct thread);
} threads SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct cpu_state);
} cpus SEC(".maps");

// The recorder sets its size.
struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, WEFT_PAGE_BYTES);
} stack_ring SEC(".maps");

extern void* bpf_rdonly_cast(const void* address, __u32 type) __ksym __weak;

/// An address as a structure that can be read in place. The kernel must have casts.
#define CAST(type, address) ((type*)bpf_rdonly_cast((const void*)(address), bpf_core_type_id_kernel(type)))

/// 0 if the kernel has nothing there. Reading in place spares three nested calls, which a CPU's defences
/// against speculation make slow. Any structure that starts with a number of this size would do.
static __always_inline __u64 read_word(const void* address) {
  if (settings.has_casts) return CAST(struct timespec64, address)->tv_sec;
  __u64 word = 0;
  bpf_probe_read_kernel(&word, sizeof word, address);
  return word;
}

static __always_inline struct cpu_state* this_cpu(void) {
  const __u32 only = 0;
  return bpf_map_lookup_elem(&cpus, &only);
}

static __always_inline struct thread* thread_of(struct task_struct* task) {
  return task->bpf_storage ? bpf_task_storage_get(&threads, task, 0, 0) : 0;
}

static __always_inline struct thread* recorded_thread_of(struct task_struct* task) {
  struct thread* const thread = thread_of(task);
  return thread && thread->is_recorded ? thread : 0;
}

static __always_inline void copy_name(char* to, struct task_struct* task) {
  ((__u64*)to)[0] = ((__u64*)task->comm)[0];
  ((__u64*)to)[1] = ((__u64*)task->comm)[1];
}

static __always_inline void fill_header(struct record_header* header, enum record_kind kind, __u64 time_ns,
                                        __u32 lost_count) {
  *header = (struct record_header){time_ns, lost_count, (__u16)bpf_get_smp_processor_id(), (__u8)kind, 0};
}
