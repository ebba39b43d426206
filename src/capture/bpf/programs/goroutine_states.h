#pragma once

// Reads one goroutine from the current thread's process, and reports a state of its that has ended.

#include "capture/bpf/go_records.h"
#include "capture/bpf/programs/event_ring.h"
#include "capture/bpf/programs/stack_bounds.h"

/// The runtime's own numbers.
enum {
  GO_RUNNABLE = 1,
  GO_RUNNING,
  GO_IN_SYSCALL,
  GO_WAITING,
  GO_COPYING = 8,
  GO_PREEMPTED,
  GO_SCANNED = 0x1000
};

enum {
  GO_G_STATUS_TO_ID = 8,
  GO_MARK_TERMINATION = 2,
  /// What a record takes from each CPU's budget, which grows with the clock: 5,000 a second.
  GO_RECORD_PRICE_NS = 200 * 1000,
  /// How far ahead the briefest states may spend. Each class of longer ones has as much more.
  GO_RECORD_CREDIT_NS = 250 * 1000 * 1000,
  GO_RECORD_CLASSES = 6,
  GO_BRIEF_NS = 1000 * 1000,
};

/// By pid. The recorder adds and removes them.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __uint(max_entries, 4096);
  __type(key, __s32);
  __type(value, struct go_process);
} go_processes SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, WEFT_GOROUTINES);
  __type(key, struct go_key);
  __type(value, struct goroutine);
} goroutines SEC(".maps");

/// The id of the thread that each `m` is. The runtime's own is of another pid namespace in a container.
struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 4096);
  __type(key, struct go_key);
  __type(value, __s32);
} go_threads SEC(".maps");

struct goroutine unseen_goroutine;

static __always_inline __u64 go_word(__u64 address) { return stack_word(0, true, address); }

static __always_inline struct go_key go_key_of(const struct go_process* process, __u64 address) {
  return (struct go_key){address, process->pid, process->serial};
}

/// Follows the frame pointers, which all Go code keeps, up to `top`. This and most of what follows is global,
/// to be verified once.
__noinline int walk_go_frames(struct go_process* process, struct go_stack* stack, __u64 pc, __u64 bp,
                              __u64 top) {
  if (!process || !stack) return 0;
  stack->frame_count = 0;
  stack->is_cut = true;
  __u64 inner_bp = 0;
#pragma nounroll
  for (__u32 index = 0; index < WEFT_GO_FRAMES && pc - process->layout.text < process->layout.text_bytes;
       ++index) {
    stack->frames[index] = (__u32)(pc - process->layout.text);
    stack->frame_count = index + 1;
    if (bp == 0) stack->is_cut = false;
    __u64 saved[2];
    if (bp <= inner_bp || bp >= top || bpf_probe_read_user(saved, sizeof saved, (void*)bp) != 0) break;
    inner_bp = bp;
    bp = saved[0];
    pc = saved[1];
  }
  return 0;
}

/// As the budget runs out, the briefest states go without a record first. Each class is four times as long.
__noinline int can_afford_go_record(__u64 length_ns, __u64 now_ns) {
  struct cpu_state* const cpu = this_cpu();
  if (!cpu || length_ns < WEFT_GO_LEAST_NS) return false;
  __u64 credit_ns = GO_RECORD_CREDIT_NS;
  for (int rank = 0; rank < GO_RECORD_CLASSES - 1 && length_ns >> 2 * rank >= GO_BRIEF_NS; ++rank)
    credit_ns += GO_RECORD_CREDIT_NS;
  const __u64 spent_until_ns =
      cpu->go_records_spent_until_ns > now_ns ? cpu->go_records_spent_until_ns : now_ns;
  if (spent_until_ns - now_ns > credit_ns) return false;
  cpu->go_records_spent_until_ns = spent_until_ns + GO_RECORD_PRICE_NS;
  return true;
}

/// As reserve(), with all but the last two members filled in.
static __always_inline struct goroutine_record* reserve_go_record(const struct go_process* process,
                                                                  enum record_kind kind, __u64 now_ns,
                                                                  __u64* stamp) {
  struct task_struct* const task = bpf_get_current_task_btf();
  struct thread* const thread = thread_of(task);
  struct cpu_state* const cpu = thread ? this_cpu() : 0;
  struct goroutine_record* const record = cpu ? reserve(cpu, sizeof *record, INTERRUPTS_ON, stamp) : 0;
  if (!record) return 0;
  fill_header(&record->header, kind, now_ns, cpu->lost_count);
  copy_name(record->name, task);
  record->tid = thread->tid;
  record->pid = thread->pid;
  record->text = process->layout.text;
  return record;
}

__noinline int send_goroutine_state(struct go_process* process, struct goroutine* goroutine, __u64 now_ns) {
  if (!process || !goroutine) return 0;
  const __u64 until_ns = goroutine_known_until(process, goroutine, now_ns);
  const __u64 length_ns = until_ns > goroutine->since_ns ? until_ns - goroutine->since_ns : 0;
  // There are only as many long runs as the CPUs have time for.
  const bool is_long_run = goroutine->state == GOROUTINE_RUNNING && length_ns >= GO_BRIEF_NS;
  if (!can_afford_go_record(is_long_run ? ~0ULL : length_ns, now_ns)) return 0;
  __u64 stamp = 0;
  struct goroutine_record* const record = reserve_go_record(process, RECORD_GOROUTINE, now_ns, &stamp);
  if (!record) return 0;
  record->until_ns = until_ns;
  bpf_probe_read_kernel(&record->goroutine, sizeof record->goroutine, goroutine);
  submit(record, stamp);
  return 0;
}

static __always_inline __u32 go_number(__u64 address) { return (__u32)go_word(address); }

static __always_inline bool is_stopped_for_collection(const struct go_collector* collector) {
  return collector->is_stopping != 0 && (__u8)go_number(collector->is_stopping) != 0 &&
         (go_number(collector->start_semaphore) == 0 || go_number(collector->finish_semaphore) == 0 ||
          go_number(collector->phase) == GO_MARK_TERMINATION);
}

struct goroutine_reading {
  __u64 signature, id;
  __s32 tid;
  __u32 state;
};

__noinline int read_goroutine(struct go_process* process, __u64 address, struct goroutine_reading* reading) {
  if (!process || !reading) return 0;
  *reading = (struct goroutine_reading){};
  union {
    __u8 bytes[WEFT_GO_STATUS_BYTES];
    __u64 words[WEFT_GO_STATUS_BYTES / sizeof(__u64)];
  } copy;
  if (bpf_probe_read_user(&copy, sizeof copy, (void*)(address + process->layout.status)) != 0) return 0;
  const __u32 status = (__u32)copy.words[0] & ~(__u32)GO_SCANNED;
  if ((status < GO_RUNNABLE || status > GO_WAITING) && status != GO_COPYING && status != GO_PREEMPTED)
    return 0;
  const __u64 id = copy.words[GO_G_STATUS_TO_ID / sizeof(__u64)];
  __u64 place = (__u64)process->layout.departure_count - process->layout.status;
  barrier_var(place);
  __u64 mark = copy.bytes[place % WEFT_GO_STATUS_BYTES];

  if (bpf_probe_read_user(&copy, sizeof copy, (void*)address) != 0) return 0;
  const __u64 thread = copy.words[GO_G_THREAD / sizeof(__u64)];
  // One that helps the collector says that it waits, but keeps its thread.
  if (thread != 0) {
    const struct go_key key = go_key_of(process, thread);
    const __s32* const tid = bpf_map_lookup_elem(&go_threads, &key);
    reading->state = GOROUTINE_RUNNING;
    reading->tid = tid ? *tid : 0;
    mark = (__u32)reading->tid;
  } else if (status == GO_WAITING || status == GO_COPYING) {
    reading->state = GOROUTINE_WAITING;
    // The collector may move the stack meanwhile, which does not change its depth.
    mark |= (copy.words[GO_G_STACK_HIGH / sizeof(__u64)] - copy.words[GO_G_SAVED_SP / sizeof(__u64)]) << 8;
  } else {
    reading->state =
        is_stopped_for_collection(&process->layout.collector) ? GOROUTINE_STOPPED : GOROUTINE_RUNNABLE;
  }
  const __u64 odd = 0x9e3779b97f4a7c15;
  reading->id = id;
  reading->signature = (id * odd + mark) * GOROUTINE_STATE_ROOM + reading->state;
  return 0;
}

enum goroutine_news { GOROUTINE_IS_UNCHANGED, GOROUTINE_HAS_CHANGED, GOROUTINE_IS_GONE };

__noinline int update_goroutine(struct go_process* process, __u64 address, __u64 now_ns) {
  if (!process) return GOROUTINE_IS_GONE;
  const struct go_key key = go_key_of(process, address);
  struct goroutine* known = bpf_map_lookup_elem(&goroutines, &key);
  // Both are read before the goroutine, so that a CPU with an older reading cannot overwrite a newer one.
  const __u64 signature = known ? *(volatile __u64*)&known->signature : 0;
  const __u64 look = *(volatile __u64*)&process->look_count;
  if (signature == GOROUTINE_LOCKED) return GOROUTINE_IS_UNCHANGED;
  struct goroutine_reading reading = {};
  read_goroutine(process, address, &reading);
  if (reading.signature == signature) {
    if (!known || signature == 0) return GOROUTINE_IS_GONE;
    if (known->seen_look < look) known->seen_look = look;
    if (known->seen_ns < now_ns) known->seen_ns = now_ns;
    return GOROUTINE_IS_UNCHANGED;
  }
  if (!known) {
    bpf_map_update_elem(&goroutines, &key, &unseen_goroutine, BPF_NOEXIST);
    known = bpf_map_lookup_elem(&goroutines, &key);
  }
  if (!known || __sync_val_compare_and_swap(&known->signature, signature, GOROUTINE_LOCKED) != signature)
    return GOROUTINE_IS_UNCHANGED;
  now_ns = bpf_ktime_get_ns();
  if (signature != 0) send_goroutine_state(process, known, now_ns);
  const bool has_left_thread = reading.state == GOROUTINE_RUNNABLE &&
                               (known->state == GOROUTINE_RUNNING || known->state == GOROUTINE_RUNNABLE) &&
                               known->id == reading.id;
  if (!has_left_thread) known->tid = reading.tid;
  known->id = reading.id;
  known->state = reading.state;
  known->since_ns = known->seen_ns = now_ns;
  known->seen_look = look;
  if (reading.state == GOROUTINE_WAITING) {
    walk_go_frames(process, &known->stack, go_word(address + GO_G_SAVED_SP + sizeof(__u64)),
                   go_word(address + process->layout.saved_bp), go_word(address + GO_G_STACK_HIGH));
  }
  __sync_lock_test_and_set(&known->signature, reading.signature);
  return GOROUTINE_HAS_CHANGED;
}

/// One that has changed is read again. It may have gone on while its stack was read, or while another CPU
/// found it locked.
static __always_inline enum goroutine_news visit_goroutine(struct go_process* process, __u64 address,
                                                           __u64 now_ns) {
  const enum goroutine_news news = update_goroutine(process, address, now_ns);
  if (news == GOROUTINE_HAS_CHANGED) update_goroutine(process, address, now_ns);
  return news;
}
