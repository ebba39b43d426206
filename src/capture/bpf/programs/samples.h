#pragma once

// Samples of the CPU and of page faults. Each CPU has its own perf events, whatever the number of
// threads, and these programs pick the recorded threads' samples. They return 0, so perf itself keeps none.

#include "capture/bpf/programs/goroutines.h"
#include "capture/bpf/programs/stacks.h"

enum { FAULT_STACK_BYTES = 8192 };

static __always_inline int sample(struct perf_context* context, enum record_kind kind) {
  struct task_struct* const task = bpf_get_current_task_btf();
  struct thread* const thread = control.is_paused ? 0 : recorded_thread_of(task);
  struct cpu_state* const cpu = thread ? this_cpu() : 0;
  if (!cpu) return 0;
  const bool is_clock = kind == RECORD_SAMPLE;
  // First, so that the sample falls within the run of the goroutine that it is of.
  if (is_clock && control.has_go) look_at_goroutines(context->sample_period);
  struct stack_record* const record = begin_stack(is_clock ? DRAFT_WITHOUT_INTERRUPTS : DRAFT_WITH_INTERRUPTS,
                                                  kind, bpf_ktime_get_ns(), task, thread);
  if (!record) return 0;
  record->sample.ip = context->ip;
  record->sample.period = context->sample_period;
  record->sample.word_below_sp = stack_word(task, true, registers_of(task)->sp - sizeof(__u64));
  if (context->cs % 4 == 0) record->header.flags = FLAG_IN_KERNEL;
  if (is_clock) add_kernel_stack(context, record);
  add_own_user_stack(task, record, is_clock ? ~0U : FAULT_STACK_BYTES);
  send_stack(cpu, record);
  return 0;
}

SEC("perf_event")
int on_clock(struct perf_context* context) { return sample(context, RECORD_SAMPLE); }

SEC("perf_event")
int on_page_fault(struct perf_context* context) { return sample(context, RECORD_PAGE_FAULT); }
