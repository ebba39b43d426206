#pragma once

// Which threads are recorded: those that have storage in `threads`, and say so there.

#include "capture/bpf/programs/waiter_stacks.h"

/// The processes that follow_targets is to look for.
struct {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, WEFT_WANTED_PROCESSES);
  __type(key, __s32);
  __type(value, __u8);
} wanted SEC(".maps");

enum { MOST_HIERARCHIES = 32, MOST_CGROUP_LEVELS = 64 };

static __always_inline void note_lost_process(void) {
  struct cpu_state* const cpu = this_cpu();
  if (cpu) __sync_fetch_and_add(&cpu->lost_process_count, 1);
}

static __always_inline void describe_process(struct process_record* record, enum record_kind kind,
                                             struct task_struct* task, struct thread* thread) {
  fill_header(&record->header, kind, bpf_ktime_get_ns(), 0);
  record->pid = thread->pid;
  record->tid = thread->tid;
  record->parent_pid = 0;
  record->root = (__u64)BPF_CORE_READ(task, fs, root.mnt) * 3 + (__u64)BPF_CORE_READ(task, fs, root.dentry);
  record->exec_id = task->self_exec_id;
}

static __always_inline void send_process(struct process_record* record, __u64 wakeup) {
  if (bpf_ringbuf_output(&stack_ring, record, sizeof *record, wakeup) != 0) note_lost_process();
}

/// A task's cgroup in the target's hierarchy; 0 for none. This and the next are global, to be verified once.
__noinline __u64 cgroup_of(__u64 task) {
  const __u64 head =
      ADDRESS_OF(BPF_CORE_READ((struct task_struct*)task, cgroups), struct css_set, cgrp_links);
  struct list_head* node = (struct list_head*)head;
  for (int count = 0; count < MOST_HIERARCHIES; ++count) {
    node = BPF_CORE_READ(node, next);
    if ((__u64)node == head) break;
    struct cgroup* const cgroup = BPF_CORE_READ(CONTAINER_OF(node, struct cgrp_cset_link, cgrp_link), cgrp);
    if ((__u32)BPF_CORE_READ(cgroup, root, hierarchy_id) == control.cgroup_hierarchy) return (__u64)cgroup;
  }
  return 0;
}

__noinline int is_within_target_cgroup(__u64 address) {
  struct cgroup* cgroup = (struct cgroup*)address;
  for (int level = 0; level < MOST_CGROUP_LEVELS && cgroup; ++level) {
    if (BPF_CORE_READ(cgroup, kn, id) == control.cgroup_id) return true;
    cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
  }
  return false;
}

static __always_inline bool is_in_target_cgroup(struct task_struct* task) {
  const __s32 pid = pid_of(task);
  return pid != 0 && pid != control.recorder_pid && is_within_target_cgroup(cgroup_of(as_number(task)));
}

/// Null if the kernel has no memory for it.
static __always_inline struct thread* follow(struct task_struct* task, bool is_recorded) {
  struct thread* const thread = bpf_task_storage_get(&threads, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
  if (!thread) {
    note_lost_process();
    return 0;
  }
  // Without this a thread's waits have only the innermost frame, and are marked as cut.
  if (!settings.reads_stacks_after_waits && is_user_thread(task))
    bpf_task_storage_get(&saved_stacks, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
  thread->tid = tid_of(task);
  thread->pid = pid_of(task);
  thread->wait.syscall = thread->resumable_syscall = -1;
  thread->off_cpu_since_ns = 0;
  thread->registers = as_number(registers_of(task));
  thread->is_followed = true;
  thread->is_recorded = is_recorded;
  return thread;
}

/// Follows a task or stops, as it belongs to the target or not. Returns whether `record` has news of that.
static __always_inline bool update_following(struct task_struct* task, bool belongs,
                                             struct process_record* record) {
  struct thread* thread = thread_of(task);
  if (belongs == (thread && thread->is_followed)) return false;
  if (belongs) thread = follow(task, !control.awaits_exec);
  if (!thread) return false;
  if (!belongs) thread->is_followed = thread->is_recorded = false;
  describe_process(record, belongs ? RECORD_FOLLOWED : RECORD_UNFOLLOWED, task, thread);
  return true;
}

/// Brings every thread up to date with the target, and writes a process_record for each that changes.
SEC("iter/task")
int follow_targets(struct bpf_iter__task* context) {
  struct task_struct* const task = context->task;
  if (!task || task->exit_state != 0) return 0;
  const __s32 pid = pid_of(task);
  struct thread* const thread = thread_of(task);
  const bool was_followed = thread && thread->is_followed;
  bool belongs = true;
  if (control.target_kind == TARGET_CGROUP) belongs = is_in_target_cgroup(task);
  if (control.target_kind == TARGET_PROCESSES) belongs = was_followed || bpf_map_lookup_elem(&wanted, &pid);
  struct process_record record = {};
  if (update_following(task, belongs, &record)) bpf_seq_write(context->meta->seq, &record, sizeof record);
  return 0;
}

SEC("tp_btf/task_newtask")
int on_new_task(__u64* context) {
  struct task_struct* const child = (void*)context[0];
  const bool is_thread = (context[1] & CLONE_THREAD) != 0;
  struct task_struct* const current = bpf_get_current_task_btf();
  struct thread* const parent = thread_of(current);
  const bool is_parent_followed = parent && parent->is_followed;
  bool belongs = is_parent_followed && (is_thread || control.includes_children);
  if (control.target_kind == TARGET_SYSTEM) belongs = pid_of(child) != 0;
  if (control.target_kind == TARGET_CGROUP)
    belongs = pid_of(current) != control.recorder_pid && is_in_target_cgroup(child);
  struct thread* const thread = belongs ? follow(child, true) : 0;
  if (!thread || is_thread) return 0;
  struct process_record record = {};
  describe_process(&record, RECORD_FORK, child, thread);
  if (is_parent_followed) record.parent_pid = parent->pid;
  if (is_parent_followed) inherit_python(parent->pid, thread->pid);
  send_process(&record, is_parent_followed ? BPF_RB_NO_WAKEUP : BPF_RB_FORCE_WAKEUP);
  return 0;
}

/// The kernel names only a process's first thread. The recorder, once woken, has the others looked at.
SEC("tp_btf/cgroup_attach_task")
int on_cgroup_move(__u64* context) {
  struct task_struct* const task = (void*)context[2];
  struct process_record record = {};
  if (control.target_kind == TARGET_CGROUP && update_following(task, is_in_target_cgroup(task), &record))
    send_process(&record, BPF_RB_FORCE_WAKEUP);
  return 0;
}
