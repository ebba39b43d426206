#pragma once

// Every switch and wake-up of a recorded thread. Of any other thread they keep only the name and the id.

#include "capture/bpf/programs/goroutines.h"
#include "capture/bpf/programs/quotas.h"
#include "capture/bpf/programs/stack_budget.h"
#include "capture/bpf/programs/waiter_stacks.h"

/// The idle task's is no secret.
static __always_inline __s16 priority_of(struct task_struct* task, struct thread* thread) {
  return thread || task->pid == 0 ? (__s16)task->prio : WEFT_UNKNOWN_PRIORITY;
}

static __always_inline void send_switch(struct cpu_state* cpu, __u64 now_ns, bool is_preempted,
                                        struct task_struct* prev, struct thread* leaving,
                                        struct task_struct* next, struct thread* arriving) {
  __u64 stamp = 0;
  struct switch_record* const record = reserve(cpu, sizeof *record, INTERRUPTS_OFF, &stamp);
  if (!record) return;
  fill_header(&record->header, RECORD_SWITCH, now_ns, cpu->lost_count);
  copy_name(record->prev_name, prev);
  copy_name(record->next_name, next);
  record->prev_priority = priority_of(prev, leaving);
  record->next_priority = priority_of(next, arriving);
  record->next_tid = arriving ? arriving->tid : tid_of(next);
  if (leaving) {
    record->header.flags = FLAG_RECORDED | (is_preempted ? FLAG_PREEMPTED : 0);
    record->prev_tid = leaving->tid;
    record->prev_pid = leaving->pid;
    record->wait = leaving->wait;
  } else {
    record->header.flags = cpu->has_passed_between_bystanders ? FLAG_AFTER_OTHERS : 0;
    record->prev_tid = tid_of(prev);
    record->prev_pid = pid_of(prev);
    record->held_ns = cpu->switched_ns != 0 ? now_ns - cpu->switched_ns : 0;
  }
  submit(record, stamp);
}

static __always_inline void end_wait(struct cpu_state* cpu, struct task_struct* task, struct thread* thread) {
  const __u64 since_ns = thread->off_cpu_since_ns;
  if (since_ns == 0) return;
  // A short sleep can be followed by a long wait for a CPU.
  const bool is_judged = thread->woken_ns > since_ns && cpu->switched_ns - thread->woken_ns < NOTABLE_WAIT_NS;
  const bool keeps_stack = thread->keeps_stack || (!is_judged && wants_stack(cpu, thread, cpu->switched_ns));
  thread->off_cpu_since_ns = 0;
  // After a pause, what the thread has noted may be of an earlier wait.
  if (!keeps_stack || thread->switch_count != switch_count_of(task)) return;
  if (settings.reads_stacks_after_waits) {
    cpu->owes_waiter_stack = true;
    cpu->owed_off_cpu_ns = cpu->switched_ns - since_ns;
  } else {
    send_saved_stack(cpu, task, thread, cpu->switched_ns - since_ns);
  }
}

SEC("tp_btf/sched_switch")
int on_switch(__u64* context) {
  const bool is_preempted = (__u8)context[0] != 0;
  struct task_struct *const prev = (void*)context[1], *const next = (void*)context[2];
  const __u32 state = (__u32)context[3];
  struct cpu_state* const cpu = this_cpu();
  if (!cpu) return 0;
  if (control.is_paused) {
    cpu->switched_ns = 0;
    return 0;
  }
  struct thread *const leaving = recorded_thread_of(prev), *const arriving = recorded_thread_of(next);
  if (leaving && control.has_go) look_at_goroutines(0);
  const __u64 now_ns = bpf_ktime_get_ns();
  if (leaving) {
    note_wait(prev, leaving, is_preempted ? 0 : state, true, now_ns);
    leaving->keeps_stack = leaving->is_listed = false;
    if (!settings.reads_stacks_after_waits && (state & TASK_DEAD) == 0) save_stack(context, prev, leaving);
  }
  if (arriving) end_quota_wait(next, arriving, now_ns);
  if (leaving || arriving) send_switch(cpu, now_ns, is_preempted, prev, leaving, next, arriving);
  if (leaving && leaving->wait.state == 0) begin_quota_wait(prev, leaving, LEFT_CPU, now_ns);
  cpu->has_passed_between_bystanders = !leaving && !arriving;
  cpu->switched_ns = now_ns;
  if (arriving) end_wait(cpu, next, arriving);
  return 0;
}

/// No helper says whether this is an interrupt. The CPU's preempt count does, and lies at a fixed distance
/// from its run queue, which the current task points to.
static __always_inline __u8 interrupt_flags(struct cpu_state* cpu, struct task_struct* current) {
  if (cpu->preempt_count_address == 0)
    cpu->preempt_count_address = (__u64)BPF_CORE_READ(current, se.cfs_rq, rq) + settings.preempt_count_offset;
  const __u32 count = (__u32)read_word((void*)cpu->preempt_count_address);
  return ((count & settings.hard_interrupt_mask) != 0 ? FLAG_HARD_INTERRUPT : 0) |
         ((count & SOFTIRQ_OFFSET) != 0 ? FLAG_SOFT_INTERRUPT : 0);
}

static __always_inline bool is_woken_by_signal(struct task_struct* task, struct thread* thread) {
  if ((task->thread_info.flags & TIF_MAYBE_SIGPENDING) == 0 || (task->__state & TASK_UNINTERRUPTIBLE) != 0 ||
      kind_of_syscall(thread->wait.syscall, thread->wait.is_compat) == SYSCALL_AWAITS_SIGNAL)
    return false;
  const __u64 pending = task->pending.signal.sig[0] | task->signal->shared_pending.signal.sig[0];
  return (pending & ~task->blocked.sig[0]) != 0 || (task->jobctl & JOBCTL_INTERRUPTS) != 0;
}

static __noinline void send_waker_stack(void* context, struct cpu_state* cpu,
                                        const struct record_header* wake, struct thread* waker,
                                        struct thread* woken) {
  const bool has_own_stack = waker && (wake->flags & FLAG_HARD_INTERRUPT) == 0;
  if (!has_own_stack && (wake->flags & (FLAG_HARD_INTERRUPT | FLAG_SOFT_INTERRUPT)) == 0) return;
  struct task_struct* const current = bpf_get_current_task_btf();
  struct stack_record* const record =
      begin_stack(DRAFT_WITHOUT_INTERRUPTS, RECORD_WAKER_STACK, wake->time_ns, current, waker);
  if (!record) return;
  record->header.flags = wake->flags;
  record->woken_tid = woken->tid;
  add_kernel_stack(context, record);
  if (has_own_stack) {
    record->wait.syscall = syscall_of(current);
    record->wait.is_compat = is_compat(current);
    add_own_user_stack(current, record, ~0U);
  }
  send_stack(cpu, record);
}

static __always_inline int on_wake(__u64* context, enum record_kind kind) {
  struct task_struct* const task = (void*)context[0];
  struct thread* const woken = control.is_paused ? 0 : recorded_thread_of(task);
  struct cpu_state* const cpu = woken ? this_cpu() : 0;
  if (!cpu) return 0;
  struct task_struct* const current = bpf_get_current_task_btf();
  struct thread* const waker = recorded_thread_of(current);
  struct record_header header;
  fill_header(&header, kind, bpf_ktime_get_ns(), cpu->lost_count);
  header.flags = interrupt_flags(cpu, current) | (waker ? FLAG_RECORDED : 0) |
                 (kind == RECORD_WAKING && is_woken_by_signal(task, woken) ? FLAG_BY_SIGNAL : 0);

  __u64 stamp = 0;
  struct wake_record* const record = reserve(cpu, sizeof *record, INTERRUPTS_OFF, &stamp);
  if (record) {
    record->header = header;
    copy_name(record->name, task);
    copy_name(record->waker_name, current);
    record->tid = woken->tid;
    record->waker_tid = waker ? waker->tid : tid_of(current);
    record->waker_pid = waker ? waker->pid : pid_of(current);
    record->priority = (__s16)task->prio;
    record->last_cpu = (__u16)task->thread_info.cpu;
    submit(record, stamp);
  }
  const bool is_on_cpu = kind == RECORD_WAKING && woken->off_cpu_since_ns == 0;
  begin_quota_wait(task, woken, is_on_cpu ? WOKEN_ON_CPU : WOKEN, header.time_ns);
  // A thread can be woken before it has left its CPU.
  if (kind != RECORD_WAKING || woken->off_cpu_since_ns == 0) return 0;
  woken->woken_ns = header.time_ns;
  if (!wants_stack(cpu, woken, header.time_ns)) return 0;
  woken->keeps_stack = true;
  send_waker_stack(context, cpu, &header, waker, woken);
  return 0;
}

SEC("tp_btf/sched_waking")
int on_waking(__u64* context) { return on_wake(context, RECORD_WAKING); }

SEC("tp_btf/sched_wakeup_new")
int on_wakeup_new(__u64* context) { return on_wake(context, RECORD_WAKEUP_NEW); }
