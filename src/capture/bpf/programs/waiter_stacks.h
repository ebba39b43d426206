#pragma once

// A waiter's stacks. Only when a wait ends is it known whether they are wanted, and by then they have not
// changed. From Linux 6.16 a tracepoint runs in the thread at that moment, so a wait that is not wanted costs
// nothing. An older kernel has none, so there each thread keeps a copy from the moment it left its CPU.

#include "capture/bpf/programs/quotas.h"
#include "capture/bpf/programs/stacks.h"

enum {
  SAVED_KERNEL_FRAMES = 40,
  /// With the rest, it fills 16 KiB.
  SAVED_STACK_BYTES = 15 * 1024,
  SAVED_PATH_BYTES = 256,
  /// A Python thread's frames take the end of those bytes.
  SAVED_PYTHON_OFFSET = SAVED_STACK_BYTES - sizeof(struct python_stack),
};

struct saved_stack {
  __u32 switch_count;  ///< Tells which wait it is of.
  __s32 kernel_size, path_size;
  struct stack_extent user;
  __u32 python_size;
  __u64 kernel_frames[SAVED_KERNEL_FRAMES];
  char path[SAVED_PATH_BYTES];
  char user_bytes[SAVED_STACK_BYTES];
};

struct {
  __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, int);
  __type(value, struct saved_stack);
} saved_stacks SEC(".maps");

static __always_inline __u32 saved_capacity(const struct saved_stack* saved) {
  const __u32 room = saved->python_size != 0 ? SAVED_PYTHON_OFFSET : SAVED_STACK_BYTES;
  return settings.stack_bytes < room ? settings.stack_bytes : room;
}

static __always_inline void save_python_stack(struct thread* thread, struct saved_stack* saved) {
  const __u32 index = index_of_draft(DRAFT_WITHOUT_INTERRUPTS);
  __u64 size = (__u32)walk_own_python(thread->pid, index);
  struct python_stack* const stack = size != 0 ? python_stack_at(index) : 0;
  barrier_var(size);
  if (!stack || size > sizeof *stack) return;
  stack->thread.is_saved = true;
  bpf_probe_read_kernel(saved->user_bytes + SAVED_PYTHON_OFFSET, (__u32)size, stack);
  saved->python_size = (__u32)size;
}

/// For a stack with pages that are not in memory, and for a thread that has changed stacks.
static __noinline void save_stack_by_pages(struct task_struct* task, struct thread* thread,
                                           struct saved_stack* saved) {
  struct stack_record* const draft =
      begin_stack(DRAFT_WITHOUT_INTERRUPTS, RECORD_WAITER_STACK, 0, task, thread);
  if (!draft) return;
  const __u32 capacity = settings.stack_bytes < SAVED_STACK_BYTES ? settings.stack_bytes : SAVED_STACK_BYTES;
  copy_user_stack(task, true, user_bytes_of(draft), capacity, &draft->user);
  if (draft->user.size > saved_capacity(saved)) draft->user.size = saved_capacity(saved);
  __u64 size = *(volatile __u32*)&draft->user.size;
  if (size > SAVED_STACK_BYTES) return;
  bpf_probe_read_kernel(saved->user_bytes, (__u32)size, user_bytes_of(draft));
  saved->user = draft->user;
}

/// As the current task leaves its CPU.
static __always_inline void save_stack(void* context, struct task_struct* task, struct thread* thread) {
  struct saved_stack* const saved = bpf_task_storage_get(&saved_stacks, task, 0, 0);
  if (!saved) return;
  saved->switch_count = thread->switch_count;
  saved->user = (struct stack_extent){};
  saved->kernel_size = saved->path_size = 0;
  saved->python_size = 0;
  // What an uninterruptible wait is for shows in the frames that add_kernel_stack_of() leaves out.
  if ((thread->wait.state & TASK_UNINTERRUPTIBLE) != 0)
    saved->kernel_size = (__s32)bpf_get_stack(context, saved->kernel_frames, sizeof saved->kernel_frames, 0);
  if (!is_user_thread(task) || !task->mm) return;
  const __u64 path = given_path(task, &thread->wait);
  if (path != 0)
    saved->path_size = (__s32)bpf_probe_read_user_str(saved->path, sizeof saved->path, (void*)path);

  save_python_stack(thread, saved);
  const __u64 sp = registers_of(task)->sp;
  struct stack_bounds bounds = {};
  find_own_stack_bounds(&bounds);
  __u64 size = wanted_stack_size(sp, bounds.top, saved_capacity(saved));
  barrier_var(size);
  if (size > SAVED_STACK_BYTES) return;
  if (bounds.other_sp == 0 && bpf_probe_read_user(saved->user_bytes, (__u32)size, (void*)sp) == 0) {
    saved->user.size = saved->user.wanted_size = (__u32)size;
  } else {
    save_stack_by_pages(task, thread, saved);
  }
}

static __always_inline void describe_wait(struct task_struct* task, struct thread* thread, __u64 off_cpu_ns,
                                          struct stack_record* record) {
  record->wait = thread->wait;
  record->off_cpu_ns = off_cpu_ns;
  struct file* const file = thread->file ? thread->file : faulted_file(task, thread);
  if (file) describe_file(task, file, &record->object);
}

/// `size` counts the NUL, and is negative if the path could not be read.
static __always_inline void note_given_path(struct wait_object* object, long size, long capacity) {
  if (size <= 0) return;
  object->kind = OBJECT_GIVEN_PATH;
  object->path_state = size < capacity ? PATH_WHOLE : PATH_CUT;
  object->size = (__u32)size;
}

/// As the task is about to get a CPU. The record is dated just before that, within the wait.
static __noinline void send_saved_stack(struct cpu_state* cpu, struct task_struct* task,
                                        struct thread* thread, __u64 off_cpu_ns) {
  struct saved_stack* const saved = bpf_task_storage_get(&saved_stacks, task, 0, 0);
  // The iterator has given the stack of a wait that began before the thread was recorded.
  if (saved && saved->switch_count != thread->switch_count) return;
  struct stack_record* const record =
      begin_stack(DRAFT_WITHOUT_INTERRUPTS, RECORD_WAITER_STACK, cpu->switched_ns - 1, task, thread);
  if (!record) return;
  describe_wait(task, thread, off_cpu_ns, record);
  if (saved && saved->kernel_size > 0) {
    bpf_probe_read_kernel(record->kernel_frames, sizeof saved->kernel_frames, saved->kernel_frames);
    count_kernel_frames(record, saved->kernel_size);
  } else {
    add_kernel_stack_of(task, record);
  }
  if (add_registers(task, record) && saved) {
    if (saved->path_size > 0) bpf_probe_read_kernel(record->object.bytes, sizeof saved->path, saved->path);
    note_given_path(&record->object, saved->path_size, sizeof saved->path);
    __u64 size = saved->user.size;
    barrier_var(size);
    if (size <= settings.stack_bytes) {
      bpf_probe_read_kernel(user_bytes_of(record), (__u32)size, saved->user_bytes);
      record->user = saved->user;
    }
    add_python_stack(record, (void*)(saved->user_bytes + SAVED_PYTHON_OFFSET), saved->python_size);
  }
  send_stack(cpu, record);
}

/// Runs in the thread that has just got a CPU, before it can lose it again.
SEC("tp_btf/sched_exit_tp")
int on_schedule_exit(void* context) {
  struct cpu_state* const cpu = this_cpu();
  if (!cpu || !cpu->owes_waiter_stack) return 0;
  cpu->owes_waiter_stack = false;
  struct task_struct* const task = bpf_get_current_task_btf();
  struct thread* const thread = recorded_thread_of(task);
  if (!thread) return 0;
  struct stack_record* const record =
      begin_stack(DRAFT_WITH_INTERRUPTS, RECORD_WAITER_STACK, cpu->switched_ns - 1, task, thread);
  if (!record) return 0;
  describe_wait(task, thread, cpu->owed_off_cpu_ns, record);
  const __u64 path = given_path(task, &thread->wait);
  if (path != 0) {
    const long size = bpf_probe_read_user_str(record->object.bytes, WEFT_WAIT_PATH_BYTES, (void*)path);
    note_given_path(&record->object, size, WEFT_WAIT_PATH_BYTES);
  }
  add_kernel_stack(context, record);
  add_own_user_stack(task, record, ~0U);
  send_stack(cpu, record);
  return 0;
}

static __always_inline bool is_due_for_listing(struct thread* thread, bool is_wait_known) {
  if (control.listing == LIST_PREVIEW)
    return is_wait_known && thread->wait.state != 0 && thread->off_cpu_since_ns >= control.preview_from_ns &&
           thread->off_cpu_since_ns < control.preview_until_ns;
  if (control.listing == LIST_ALL || !is_wait_known) return true;
  return control.listing == LIST_UNLISTED && !thread->is_listed;
}

static __noinline void add_listed_python_stack(struct task_struct* task, struct stack_record* record) {
  const __u32 size = walk_python(task, false, record->pid, record->draft_index);
  if (size == 0) return;
  if (record->user.size + size > WEFT_LISTED_STACK_BYTES) record->user.size = WEFT_LISTED_STACK_BYTES - size;
  add_python_stack(record, python_stack_at(record->draft_index), size);
}

/// Writes a stack_record for each recorded thread that has no CPU, as `control.listing` picks them.
SEC("iter.s/task")
int list_waiting(struct bpf_iter__task* context) {
  struct task_struct* const task = context->task;
  struct thread* const thread = task ? recorded_thread_of(task) : 0;
  if (!thread) return 0;
  const __u32 switch_count = switch_count_of(task);
  const bool is_wait_known = thread->off_cpu_since_ns != 0 && thread->switch_count == switch_count;
  if (task->on_cpu || task->exit_state != 0 || !is_due_for_listing(thread, is_wait_known)) return 0;
  const __u64 now_ns = bpf_ktime_get_ns();
  if (!is_wait_known) {
    note_wait(task, thread, task->__state, false, now_ns);
    thread->keeps_stack = false;
    if (thread->wait.state == 0) begin_quota_wait(task, thread, LEFT_CPU, now_ns);
  }
  struct stack_record* const record =
      begin_stack(DRAFT_OF_ITERATOR, RECORD_WAITING_STACK, now_ns, task, thread);
  if (!record) return 0;
  record->header.cpu = (__u16)task->thread_info.cpu;
  describe_wait(task, thread, now_ns - thread->off_cpu_since_ns, record);
  add_kernel_stack_of(task, record);
  if (add_registers(task, record)) {
    const __u32 capacity =
        settings.stack_bytes < WEFT_LISTED_STACK_BYTES ? settings.stack_bytes : WEFT_LISTED_STACK_BYTES;
    copy_user_stack(task, false, user_bytes_of(record), capacity, &record->user);
    add_listed_python_stack(task, record);
    const __u64 path = given_path(task, &thread->wait);
    // The recorder looks for the NUL.
    if (path != 0 &&
        bpf_copy_from_user_task(record->object.bytes, SAVED_PATH_BYTES, (void*)path, task, 0) == 0)
      note_given_path(&record->object, SAVED_PATH_BYTES, SAVED_PATH_BYTES + 1);
  }
  // A thread that has run meanwhile has events of its own, and its stack has changed.
  asm volatile("" ::: "memory");
  if (task->on_cpu || switch_count_of(task) != switch_count) return 0;
  if (control.listing != LIST_PREVIEW) thread->is_listed = true;
  bpf_seq_write(context->meta->seq, record, (__u32)size_of_stack_record(record));
  return 0;
}
