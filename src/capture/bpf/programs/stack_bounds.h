#pragma once

// Where a thread's stack ends, and where its outer frames are if it has changed stacks: for a signal handler
// with a stack of its own, or in Go, whose goroutines use their thread's stack for the clock, C code and
// parts of the runtime.

#include "capture/bpf/programs/waits.h"

enum { MOST_STACK_DEPTH_BYTES = 1 << 30 };

/// Offsets in the kernel's ucontext, which starts at a multiple of 64 below the floating-point registers.
enum {
  CONTEXT_STACK_BEGIN = 16,
  CONTEXT_SP = 160,
  CONTEXT_FLOATS_POINTER = 224,
  CONTEXT_TO_FLOATS = 448,
  CONTEXT_ALIGNMENT = 64,
  /// Enough for AMX's 11 KiB of registers.
  MOST_CONTEXT_PLACES = 192,
};

/// Offsets in Go's `g`, a goroutine, and `m`, a thread. They are the same in all versions but for one.
enum {
  GO_G_STACK_LOW = 0,
  GO_G_STACK_HIGH = 8,
  GO_G_THREAD = 48,
  GO_G_SAVED_SP = 56,
  GO_M_SYSTEM_G = 0,
  GO_M_CURRENT_G = 184,
  GO_M_OLD_CURRENT_G = 192,  ///< As in Go 1.19.
  /// With cgo the bound of a thread's own stack is an estimate, which its first frames lie above.
  GO_FIRST_FRAMES_BYTES = 1024,
  MOST_VDSO_FRAMES = 6,
};

/// Each is 0 if it is not known.
struct stack_bounds {
  __u64 top;  ///< Where the stack is sure to have ended.
  __u64 other_sp, other_top;
};

/// 0 if it cannot be read. Any task but the current one can be read only by a program that may sleep.
static __always_inline __u64 stack_word(struct task_struct* task, bool is_current, __u64 address) {
  __u64 word = 0;
  if (is_current) {
    bpf_probe_read_user(&word, sizeof word, (void*)address);
  } else {
    bpf_copy_from_user_task(&word, sizeof word, (void*)address, task, 0);
  }
  return word;
}

/// The first thread's stack ends at the program's arguments, and the C library puts any other's below the
/// thread's control block.
static __always_inline __u64 stack_top(struct task_struct* task, __u64 sp) {
  const __u64 control_block = task->thread.fsbase, arguments = task->mm->start_stack;
  if (control_block - sp < MOST_STACK_DEPTH_BYTES) return control_block;
  return arguments - sp < MOST_STACK_DEPTH_BYTES ? arguments + sizeof(__u64) : 0;
}

/// The stack pointer that the first signal on the alternate stack has saved, at that stack's top.
static __always_inline __u64 interrupted_sp(struct task_struct* task, bool is_current) {
  const __u64 begin = task->sas_ss_sp;
  __u64 context = (begin + task->sas_ss_size - CONTEXT_TO_FLOATS) & -(__u64)CONTEXT_ALIGNMENT;
#pragma nounroll
  for (__u32 count = 0; count < MOST_CONTEXT_PLACES; ++count) {
    context -= CONTEXT_ALIGNMENT;
    if (stack_word(task, is_current, context + CONTEXT_FLOATS_POINTER) == context + CONTEXT_TO_FLOATS) break;
  }
  const bool is_found = stack_word(task, is_current, context + CONTEXT_STACK_BEGIN) == begin;
  return is_found ? stack_word(task, is_current, context + CONTEXT_SP) : 0;
}

static __always_inline bool is_goroutine_of(struct task_struct* task, bool is_current, __u64 g, __u64 m) {
  return g != 0 && stack_word(task, is_current, g + GO_G_THREAD) == m;
}

/// Changes nothing unless the thread is Go's, which has its `g` just below the thread pointer.
static __always_inline void find_go_bounds(struct task_struct* task, bool is_current, __u64 sp,
                                           struct stack_bounds* bounds) {
  __u64 g = task->thread.fsbase != 0 ? stack_word(task, is_current, task->thread.fsbase - sizeof g) : 0;
  // A read that faults is slow, and most programs have a small number there.
  const __u64 m =
      g > WEFT_PAGE_BYTES && g % sizeof g == 0 ? stack_word(task, is_current, g + GO_G_THREAD) : 0;
  const __u64 system_g = m > WEFT_PAGE_BYTES ? stack_word(task, is_current, m + GO_M_SYSTEM_G) : 0;
  if (!is_goroutine_of(task, is_current, system_g, m)) return;

  __u64 other_sp = registers_of(task)->bp;
  if (g == system_g) {
    g = stack_word(task, is_current, m + GO_M_CURRENT_G);
    if (!is_goroutine_of(task, is_current, g, m)) g = stack_word(task, is_current, m + GO_M_OLD_CURRENT_G);
    if (!is_goroutine_of(task, is_current, g, m)) return;
    other_sp = stack_word(task, is_current, g + GO_G_SAVED_SP);
  }
  const __u64 low = stack_word(task, is_current, g + GO_G_STACK_LOW);
  const __u64 high = stack_word(task, is_current, g + GO_G_STACK_HIGH);
  if (sp - low < high - low) {
    bounds->top = high;
    return;
  }
  // A call of the vDSO saves no stack pointer in `g`, but that code has frame pointers.
#pragma nounroll
  for (__u32 count = 0; count < MOST_VDSO_FRAMES && other_sp - low >= high - low; ++count)
    other_sp = stack_word(task, is_current, other_sp);
  if (other_sp - low >= high - low) return;
  const __u64 top = stack_word(task, is_current, system_g + GO_G_STACK_HIGH) + GO_FIRST_FRAMES_BYTES;
  *bounds = (struct stack_bounds){top > sp ? top : 0, other_sp, high};
}

static __always_inline void find_stack_bounds(struct task_struct* task, bool is_current,
                                              struct stack_bounds* bounds) {
  const __u64 sp = registers_of(task)->sp;
  if (sp - task->sas_ss_sp < task->sas_ss_size) {
    const __u64 other_sp = interrupted_sp(task, is_current);
    *bounds = (struct stack_bounds){task->sas_ss_sp + task->sas_ss_size, other_sp, stack_top(task, other_sp)};
  } else {
    *bounds = (struct stack_bounds){.top = stack_top(task, sp)};
    find_go_bounds(task, is_current, sp, bounds);
  }
}

/// For the current task. As it is not static, the verifier goes through it once, and not for each caller.
__noinline int find_own_stack_bounds(struct stack_bounds* bounds) {
  struct task_struct* const task = bpf_get_current_task_btf();
  if (bounds && task->mm) find_stack_bounds(task, true, bounds);
  return 0;
}
