#pragma once

// Where a recorded thread is when a signal makes its process dump core.

#include "capture/bpf/programs/stacks.h"

/// SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV and SIGSYS.
#define WEFT_CRASH_SIGNALS (1U << 4 | 1U << 5 | 1U << 6 | 1U << 7 | 1U << 8 | 1U << 11 | 1U << 31)

/// The start of a siginfo, whose layout is part of the kernel's ABI.
struct fault_info {
  __s32 signal, error, code;
  __u64 address;
};
enum { SENT_BY_KERNEL = 0x80 };

SEC("tp_btf/signal_deliver")
int on_signal(__u64* context) {
  const __u32 signal = (__u32)context[0];
  if (signal >= 32 || (WEFT_CRASH_SIGNALS >> signal & 1) == 0) return 0;
  // The action begins with its handler, which is 0 for the default.
  __u64 handler = 1;
  if (bpf_probe_read_kernel(&handler, sizeof handler, (void*)context[2]) != 0 || handler != 0) return 0;
  struct task_struct* const task = bpf_get_current_task_btf();
  struct thread* const thread = control.is_paused ? 0 : recorded_thread_of(task);
  struct cpu_state* const cpu = thread ? this_cpu() : 0;
  if (!cpu) return 0;
  struct stack_record* const record =
      begin_stack(DRAFT_WITHOUT_INTERRUPTS, RECORD_CRASH, bpf_ktime_get_ns(), task, thread);
  if (!record) return 0;
  struct fault_info info = {};
  bpf_probe_read_kernel(&info, sizeof info, (void*)context[1]);
  record->crash.signal = signal;
  record->crash.has_address = info.code > 0 && info.code != SENT_BY_KERNEL;
  record->crash.address = record->crash.has_address ? info.address : 0;
  add_own_user_stack(task, record, ~0U);
  send_stack(cpu, record);
  return 0;
}
