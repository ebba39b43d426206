#pragma once

// Copies of stacks, which the recorder unwinds.

#include "capture/bpf/programs/ids.h"
#include "capture/bpf/programs/python.h"
#include "capture/bpf/programs/stack_bounds.h"
#include "capture/bpf/programs/waits.h"

/// Where a stack_record is put together. The recorder sets the number and the size: each CPU has one for the
/// programs that run with interrupts off and one for those that they can interrupt, and the iterator, which
/// can sleep, has the first.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 1);
  __uint(key_size, sizeof(__u32));
  __uint(value_size, 1);
} drafts SEC(".maps");

enum draft { DRAFT_OF_ITERATOR, DRAFT_WITHOUT_INTERRUPTS, DRAFT_WITH_INTERRUPTS };

enum { MOST_STACK_PAGES = 17 };

static __always_inline char* user_bytes_of(struct stack_record* record) { return (char*)(record + 1); }

static __always_inline __u32 index_of_draft(enum draft draft) {
  return draft == DRAFT_OF_ITERATOR ? 0 : 2 * bpf_get_smp_processor_id() + draft;
}

/// A record of that thread, with no stacks yet. `thread` is null for a bystander.
static __always_inline struct stack_record* begin_stack(enum draft draft, enum record_kind kind,
                                                        __u64 time_ns, struct task_struct* task,
                                                        struct thread* thread) {
  const __u32 index = index_of_draft(draft);
  struct stack_record* const record = bpf_map_lookup_elem(&drafts, &index);
  if (!record) return 0;
  fill_header(&record->header, kind, time_ns, 0);
  copy_name(record->name, task);
  record->tid = thread ? thread->tid : tid_of(task);
  record->pid = thread ? thread->pid : pid_of(task);
  record->wait = (struct wait_place){.syscall = -1};
  record->object.kind = OBJECT_NONE;
  record->kernel_frame_count = 0;
  record->user = (struct stack_extent){};
  record->python_size = 0;
  record->draft_index = index;
  return record;
}

static __always_inline void count_kernel_frames(struct stack_record* record, long size) {
  record->kernel_frame_count = size > 0 ? (__u32)size / sizeof(__u64) : 0;
}

static __always_inline void add_kernel_stack(void* context, struct stack_record* record) {
  count_kernel_frames(record, bpf_get_stack(context, record->kernel_frames, sizeof record->kernel_frames, 0));
}

/// Of a thread that has no CPU. The kernel leaves out the scheduler's functions, and with them its locks'.
static __always_inline void add_kernel_stack_of(struct task_struct* task, struct stack_record* record) {
  count_kernel_frames(record,
                      bpf_get_task_stack(task, record->kernel_frames, sizeof record->kernel_frames, 0));
}

/// Returns whether the task has a user stack to go with them.
static __always_inline bool add_registers(struct task_struct* task, struct stack_record* record) {
  if (!is_user_thread(task) || !task->mm) return false;
  record->header.flags |= FLAG_HAS_USER_STACK;
  record->exec_id = task->self_exec_id;
  record->code_pages = task->mm->exec_vm;
  bpf_probe_read_kernel(record->registers, sizeof record->registers, registers_of(task));
  return true;
}

static __always_inline __u32 wanted_stack_size(__u64 sp, __u64 top, __u32 capacity) {
  return top != 0 && top - sp < capacity ? (__u32)(top - sp) : capacity;
}

/// Copies page by page, since a page in the middle of a large buffer may never have been touched. `bytes` has
/// room for `capacity` and a page more. Any task but the current one can be read only by a program that may
/// sleep. `extent` must be in a map, where the verifier follows no value from step to step.
static __always_inline void copy_stack_pages(struct task_struct* task, bool is_current, char* bytes,
                                             __u32 capacity, volatile struct stack_extent* extent, __u64 sp,
                                             bool skips_holes) {
#pragma nounroll
  for (__u32 page = 0; page < MOST_STACK_PAGES; ++page) {
    const __u64 done = extent->size, wanted = extent->wanted_size;
    if (done >= capacity || done >= wanted) break;
    __u64 size = WEFT_PAGE_BYTES - (sp + done) % WEFT_PAGE_BYTES;
    if (size > wanted - done) size = wanted - done;
    barrier_var(size);
    if (size > WEFT_PAGE_BYTES) break;
    const long failure =
        is_current ? bpf_probe_read_user(bytes + done, (__u32)size, (void*)(sp + done))
                   : bpf_copy_from_user_task(bytes + done, (__u32)size, (void*)(sp + done), task, 0);
    if (failure != 0 && !skips_holes) break;
    if (failure != 0) extent->missing_pages |= 1U << page;
    extent->size = (__u32)(done + size);
  }
}

/// A thread that has changed stacks has at least half of `capacity` for the one that it has left.
static __always_inline void copy_user_stack(struct task_struct* task, bool is_current, char* bytes,
                                            __u32 capacity, volatile struct stack_extent* extent) {
  struct stack_bounds bounds = {};
  if (is_current) {
    find_own_stack_bounds(&bounds);
  } else {
    find_stack_bounds(task, false, &bounds);
  }
  const __u64 sp = registers_of(task)->sp;
  extent->other_address = bounds.other_sp;
  extent->wanted_size = wanted_stack_size(sp, bounds.top, bounds.other_sp != 0 ? capacity / 2 : capacity);
  extent->size = extent->missing_pages = 0;
  copy_stack_pages(task, is_current, bytes, capacity, extent, sp, bounds.top != 0);
  const __u64 other_sp = extent->other_address;
  const __u32 done = extent->other_offset = extent->size;
  if (other_sp == 0) return;
  extent->wanted_size = done + wanted_stack_size(other_sp, bounds.other_top, capacity - done);
  copy_stack_pages(task, is_current, bytes, capacity, extent, other_sp - done, false);
}

/// After the user stack, in the draft's spare page.
static __always_inline void add_python_stack(struct stack_record* record, const struct python_stack* stack,
                                             __u64 size) {
  if (!stack || size == 0) return;
  __u64 offset = record->user.size;
  barrier_var(offset);
  barrier_var(size);
  if (size > sizeof *stack || offset > settings.stack_bytes) return;
  bpf_probe_read_kernel(user_bytes_of(record) + offset, (__u32)size, stack);
  record->python_size = (__u32)size;
}
_Static_assert(sizeof(struct python_stack) == WEFT_PAGE_BYTES, "it fills a draft's spare page");

static __noinline void add_own_user_stack(struct task_struct* task, struct stack_record* record,
                                          __u32 most_bytes) {
  if (!add_registers(task, record)) return;
  const __u32 capacity = most_bytes < settings.stack_bytes ? most_bytes : settings.stack_bytes;
  copy_user_stack(task, true, user_bytes_of(record), capacity, &record->user);
  const __u32 python_size = walk_own_python(record->pid, record->draft_index);
  if (python_size != 0) add_python_stack(record, python_stack_at(record->draft_index), python_size);
}

static __always_inline __u64 size_of_stack_record(struct stack_record* record) {
  __u64 size = (__u64)record->user.size + record->python_size;
  barrier_var(size);
  if (size > settings.stack_bytes + sizeof(struct python_stack)) size = 0;
  return sizeof *record + size;
}

/// The last quarter of the ring is kept for the changes to processes, without which no stack can be unwound.
/// The quarter before it is kept for the stacks of waits, as a sample is missed less.
static __always_inline void send_stack(struct cpu_state* cpu, struct stack_record* record) {
  const __u64 used_bytes = bpf_ringbuf_query(&stack_ring, BPF_RB_AVAIL_DATA);
  const __u64 quarter_bytes = settings.stack_ring_bytes / 4;
  const __u64 size = size_of_stack_record(record);
  const bool is_filling = used_bytes < quarter_bytes && used_bytes + 2 * size >= quarter_bytes;
  record->header.lost_count = cpu->lost_stack_count;
  const bool is_sample = record->header.kind == RECORD_SAMPLE || record->header.kind == RECORD_PAGE_FAULT;
  if (used_bytes > (is_sample ? 2 : 3) * quarter_bytes ||
      bpf_ringbuf_output(&stack_ring, record, size, is_filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP) != 0)
    __sync_fetch_and_add(&cpu->lost_stack_count, 1);
}
