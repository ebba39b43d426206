#pragma once

// Threads' ids, as the recorder's pid namespace has them.

#include "capture/bpf/programs/state.h"

enum { MOST_NAMESPACE_LEVELS = 33 };

/// 0 for a task that is outside the namespace, or has been reaped. It is global so as to be verified once.
__noinline int id_in_namespace(__u64 task) {
  struct pid* const ids = BPF_CORE_READ((struct task_struct*)task, thread_pid);
  const unsigned int deepest = BPF_CORE_READ(ids, level);
  for (unsigned int level = 1; level < MOST_NAMESPACE_LEVELS && level <= deepest; ++level) {
    struct upid* const id =
        (struct upid*)(ADDRESS_OF(ids, struct pid, numbers) + (__u64)level * bpf_core_type_size(struct upid));
    if (BPF_CORE_READ(id, ns, ns.inum) == settings.pid_namespace) return BPF_CORE_READ(id, nr);
  }
  return 0;
}

/// The verifier lets a global function take only numbers.
static __always_inline __u64 as_number(const void* pointer) {
  __u64 number = 0;
  bpf_probe_read_kernel(&number, sizeof number, (const void*)&pointer);
  return number;
}

static __always_inline __s32 tid_of(struct task_struct* task) {
  if (settings.pid_namespace == 0) return task->pid;
  const int id = id_in_namespace(as_number(task));
  return id != 0 ? id : -task->pid;
}

/// 0 outside the namespace.
static __always_inline __s32 pid_of(struct task_struct* task) {
  return settings.pid_namespace == 0 ? task->tgid : id_in_namespace((__u64)BPF_CORE_READ(task, group_leader));
}
