#pragma once

// What the followed processes map and run. /proc would be too late for one that lives a millisecond.

#include "capture/bpf/programs/following.h"
#include "capture/bpf/programs/goroutines.h"

static __always_inline struct thread* followed_thread_of(struct task_struct* task) {
  struct thread* const thread = thread_of(task);
  return thread && thread->is_followed ? thread : 0;
}

static __always_inline struct mapping_record* begin_mapping(enum record_kind kind, struct task_struct* task,
                                                            struct thread* thread) {
  struct mapping_record* const record = bpf_ringbuf_reserve(&stack_ring, sizeof *record, 0);
  if (record) {
    describe_process(&record->process, kind, task, thread);
    record->inode = record->path_size = 0;
  } else {
    note_lost_process();
  }
  return record;
}

/// mmap has no tracepoint, but the tree that holds a process's mappings has. Only what a call such as mmap
/// puts there is sure to be complete by then.
static __always_inline int report_mapping(__u64* context) {
  struct task_struct* const task = bpf_get_current_task_btf();
  struct thread* const thread = followed_thread_of(task);
  if (!thread) return 0;
  const __u64 tree = (__u64)BPF_CORE_READ((struct ma_state*)context[1], tree);
  if (tree != ADDRESS_OF(BPF_CORE_READ(task, mm), struct mm_struct, mm_mt)) return 0;
  struct vm_area_struct* const area = (void*)context[3];
  const __u64 begin = BPF_CORE_READ(area, vm_start), end = BPF_CORE_READ(area, vm_end);
  struct file* const file = BPF_CORE_READ(area, vm_file);
  const __u64 inode = BPF_CORE_READ(file, f_inode, i_ino);
  const __u64 mapping = begin * 3 + end * 5 + inode * 7 + task->self_exec_id;
  const bool is_repeated = thread->last_mapping == mapping;
  thread->last_mapping = mapping;
  if (is_repeated || (BPF_CORE_READ(area, vm_flags) & VM_EXEC) == 0 ||
      kind_of_syscall(syscall_of(task), is_compat(task)) != SYSCALL_MAPS)
    return 0;

  struct mapping_record* const record = begin_mapping(RECORD_MAPPING, task, thread);
  if (!record) return 0;
  record->begin = begin;
  record->end = end;
  record->offset = file ? BPF_CORE_READ(area, vm_pgoff) * WEFT_PAGE_BYTES : 0;
  if (file) {
    struct path* const path = path_of_mapped(file);
    record->inode = BPF_CORE_READ(path, dentry, d_inode, i_ino);
    record->path_state = (__u8)write_path(task, path, record->path, &record->path_size, WEFT_PATH_BYTES,
                                          MOST_MAPPING_PATH_STEPS);
    if (control.has_go) start_awaited_go(thread->pid, record->inode, begin - record->offset);
  }
  // The recorder should open the file while the process still has it.
  bpf_ringbuf_submit(record, file ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
  return 0;
}

SEC("tp_btf/ma_write")
int on_tree_write(__u64* context) { return report_mapping(context); }

/// From Linux 7.0 a task can be preempted inside a program, and its CPU skips that program until it goes on.
/// This second one then reports the mapping, and otherwise finds that it is repeated.
SEC("tp_btf/ma_write")
int on_tree_write_spare(__u64* context) { return report_mapping(context); }

static __always_inline void report_command(struct task_struct* task, struct thread* thread) {
  struct mapping_record* const record = begin_mapping(RECORD_COMMAND, task, thread);
  if (!record) return;
  const __u64 begin = BPF_CORE_READ(task, mm, arg_start);
  __u64 size = BPF_CORE_READ(task, mm, arg_end) - begin;
  barrier_var(size);
  if (size > WEFT_PATH_BYTES) size = WEFT_PATH_BYTES;
  if (bpf_probe_read_user(record->path, (__u32)size, (void*)begin) == 0) record->path_size = (__u32)size;
  bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
}

SEC("tp_btf/sched_process_exec")
int on_exec(__u64* context) {
  struct task_struct* const task = (void*)context[0];
  struct linux_binprm* const program = (void*)context[2];
  struct thread* const thread = followed_thread_of(task);
  struct cpu_state* const cpu = this_cpu();
  if (!thread || !cpu) return 0;
  // Any thread that execs takes the id of its process.
  const __s32 old_tid = thread->tid;
  thread->tid = thread->pid;
  thread->resumable_syscall = -1;
  thread->is_recorded = true;

  struct mapping_record* const vdso = begin_mapping(RECORD_VDSO, task, thread);
  if (vdso) {
    vdso->begin = (__u64)BPF_CORE_READ(task, mm, context.vdso);
    bpf_ringbuf_submit(vdso, BPF_RB_NO_WAKEUP);
  }
  if (control.records_commands) report_command(task, thread);
  __u64 stamp = 0;
  struct exec_record* const record =
      control.is_paused ? 0 : reserve(cpu, sizeof *record, INTERRUPTS_ON, &stamp);
  if (!record) return 0;
  fill_header(&record->header, RECORD_EXEC, bpf_ktime_get_ns(), cpu->lost_count);
  copy_name(record->name, task);
  record->pid = thread->pid;
  record->old_tid = old_tid;
  bpf_probe_read_kernel_str(record->path, sizeof record->path, program->filename);
  submit(record, stamp);
  return 0;
}

SEC("tp_btf/sched_process_exit")
int on_exit(__u64* context) {
  struct task_struct* const task = (void*)context[0];
  struct thread* const thread = thread_of(task);
  if (!thread || task->signal->live.counter != 0) return 0;
  struct process_record record = {};
  describe_process(&record, RECORD_PROCESS_END, task, thread);
  send_process(&record, BPF_RB_NO_WAKEUP);
  return 0;
}
