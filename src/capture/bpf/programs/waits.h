#pragma once

// What a thread waits in and on. All of it comes from the registers with which it entered the kernel, since
// the tracepoints of system calls would slow every task on the machine.

#include "capture/bpf/programs/paths.h"

static __always_inline bool is_user_thread(struct task_struct* task) {
  return (task->flags & (PF_KTHREAD | PF_IO_WORKER)) == 0;
}

static __always_inline struct pt_regs* registers_of(struct task_struct* task) {
  return (struct pt_regs*)bpf_task_pt_regs(task);
}

static __always_inline struct pt_regs* registers_of_followed(struct task_struct* task,
                                                             struct thread* thread) {
  return settings.has_casts ? CAST(struct pt_regs, thread->registers) : registers_of(task);
}

static __always_inline bool is_compat(struct task_struct* task) {
  return (task->thread_info.status & TS_COMPAT) != 0;
}

/// -1 for none.
static __always_inline __s16 syscall_in(struct task_struct* task, struct pt_regs* registers) {
  const __u64 number = registers->orig_ax;
  return is_user_thread(task) && number < WEFT_SYSCALL_COUNT ? (__s16)number : -1;
}

static __always_inline __s16 syscall_of(struct task_struct* task) {
  return syscall_in(task, registers_of(task));
}

/// `table` is one of the settings.
static __always_inline __u8 look_up_syscall(const volatile void* table, __s16 syscall, bool compat) {
  if (syscall < 0) return 0;
  __u64 index = (__u64)syscall + (compat ? WEFT_SYSCALL_COUNT : 0);
  barrier_var(index);
  return ((const volatile __u8*)table)[index & (2 * WEFT_SYSCALL_COUNT - 1)];
}

static __always_inline enum syscall_kind kind_of_syscall(__s16 syscall, bool compat) {
  return look_up_syscall(settings.syscall_kinds, syscall, compat);
}

struct arguments {
  __u64 first, second;
};

static __always_inline struct arguments arguments_in(struct pt_regs* registers, bool compat) {
  // Read apart, as the compiler would otherwise choose between two offsets, which libbpf cannot relocate.
  __u64 di = registers->di, si = registers->si, bx = registers->bx, cx = registers->cx;
  asm volatile("" : "+r"(di), "+r"(si), "+r"(bx), "+r"(cx));
  return compat ? (struct arguments){(__u32)bx, (__u32)cx} : (struct arguments){di, si};
}

static __always_inline struct file* file_of(struct task_struct* task, __u32 descriptor) {
  struct fdtable* const table = task->files->fdt;
  struct file** const files = (struct file**)read_word(&table->fd);
  return descriptor < table->max_fds ? (struct file*)read_word(files + descriptor) : 0;
}

static __always_inline __u32 switch_count_of(struct task_struct* task) {
  return (__u32)(task->nvcsw + task->nivcsw);
}

/// The thread has left its CPU at `now_ns`, or is found without one. User memory can be read only if the task
/// `is_current`.
static __always_inline void note_wait(struct task_struct* task, struct thread* thread, __u32 state,
                                      bool is_current, __u64 now_ns) {
  struct pt_regs* const registers = registers_of_followed(task, thread);
  struct wait_place wait = {.syscall = syscall_in(task, registers), .is_compat = is_compat(task)};
  wait.state = (__u16)(state | task->exit_state);
  enum syscall_kind kind = kind_of_syscall(wait.syscall, wait.is_compat);
  if (kind == SYSCALL_RESTART && thread->resumable_syscall >= 0) {
    wait.syscall = thread->resumable_syscall;
    kind = kind_of_syscall(wait.syscall, wait.is_compat);
  }
  struct file* file = 0;
  if (wait.syscall >= 0) {
    thread->resumable_syscall = wait.syscall;
    const struct arguments arguments = arguments_in(registers, wait.is_compat);
    __u32 descriptor = (__u32)arguments.first;
    if (kind == SYSCALL_FUTEX) {
      wait.futex = arguments.first;
      wait.is_futex_private = (arguments.second & FUTEX_PRIVATE_FLAG) != 0;
    } else if (state != 0) {
      if ((kind == SYSCALL_POLL || kind == SYSCALL_SELECT) && thread->idle_ns == 0) thread->idle_ns = now_ns;
      // A library that offers timeouts polls one socket where it would otherwise read it.
      const bool polls_one = kind == SYSCALL_POLL && is_current && (__u32)arguments.second == 1 &&
                             bpf_probe_read_user(&descriptor, sizeof descriptor, (void*)arguments.first) == 0;
      if (polls_one || kind == SYSCALL_DESCRIPTOR) file = file_of(task, descriptor);
    }
    const __u64 odd = 0x9e3779b97f4a7c15;
    const __u64 file_kind = file ? read_word(&file->f_op) : 0;
    const __u64 hash = ((registers->ip * odd + registers->sp) * odd + file_kind + wait.state) * odd;
    wait.site = (__u16)((hash >> 48) % 0xffff + 1);
  }
  thread->wait = wait;
  thread->file = file;
  thread->off_cpu_since_ns = now_ns;
  thread->switch_count = switch_count_of(task);
}

SEC("tp_btf/page_fault_user")
int on_user_fault(__u64* context) {
  struct thread* const thread = recorded_thread_of(bpf_get_current_task_btf());
  if (!thread) return 0;
  thread->fault_address = context[0];
  thread->fault_ip = ((struct pt_regs*)context[1])->ip;
  return 0;
}

static long take_mapped_file(struct task_struct* task __attribute__((unused)), struct vm_area_struct* area,
                             __u64* file) {
  *file = read_word(&area->vm_file);
  return 0;
}

/// Null unless the thread waits for a page of a file, which it has faulted on.
static __always_inline struct file* faulted_file(struct task_struct* task, struct thread* thread) {
  __u64 file = 0;
  if (thread->wait.syscall < 0 && (thread->wait.state & TASK_UNINTERRUPTIBLE) != 0 && is_user_thread(task) &&
      registers_of(task)->ip == thread->fault_ip)
    bpf_find_vma(task, thread->fault_address, take_mapped_file, &file, 0);
  return (struct file*)file;
}

/// The address of the path that the waiting call was given; 0 if it takes none.
static __always_inline __u64 given_path(struct task_struct* task, const struct wait_place* wait) {
  const enum syscall_kind kind = kind_of_syscall(wait->syscall, wait->is_compat);
  if (wait->state == 0 || (kind != SYSCALL_PATH && kind != SYSCALL_PATH_AT)) return 0;
  const struct arguments arguments = arguments_in(registers_of(task), wait->is_compat);
  return kind == SYSCALL_PATH ? arguments.first : arguments.second;
}

static __always_inline void describe_unix_socket(struct unix_sock* own, struct wait_object* object) {
  // A client's peer has the name. An accepted socket has it itself, and its peer mostly has none.
  struct unix_sock* const peer = (struct unix_sock*)BPF_CORE_READ(own, peer);
  struct unix_address* address = BPF_CORE_READ(peer, addr);
  if (!address) address = BPF_CORE_READ(own, addr);
  if (!address) return;
  object->kind = OBJECT_UNIX;
  object->size = (__u32)BPF_CORE_READ(address, len);
  bpf_probe_read_kernel(object->bytes, sizeof(short) + sizeof(((struct sockaddr_un*)0)->sun_path),
                        (void*)ADDRESS_OF(address, struct unix_address, name));
}

static __always_inline void describe_socket(struct sock* sock, struct wait_object* object) {
  const unsigned short family = BPF_CORE_READ(sock, __sk_common.skc_family);
  if (family == AF_UNIX && bpf_core_type_exists(struct unix_sock))
    describe_unix_socket((struct unix_sock*)sock, object);
  object->port = BPF_CORE_READ(sock, __sk_common.skc_dport);
  if (object->port == 0) return;
  if (family == AF_INET) {
    object->kind = OBJECT_IPV4;
    bpf_core_read(object->bytes, sizeof(__be32), &sock->__sk_common.skc_daddr);
  } else if (family == AF_INET6 && bpf_core_field_exists(sock->__sk_common.skc_v6_daddr)) {
    object->kind = OBJECT_IPV6;
    bpf_core_read(object->bytes, sizeof(struct in6_addr), &sock->__sk_common.skc_v6_daddr);
  }
}

/// The thread must still be in the call, which keeps the file alive.
static __noinline void describe_file(struct task_struct* task, struct file* file,
                                     struct wait_object* object) {
  if ((BPF_CORE_READ(file, f_inode, i_mode) & S_IFMT) == S_IFSOCK) {
    struct socket* const socket = BPF_CORE_READ(file, private_data);
    describe_socket(BPF_CORE_READ(socket, sk), object);
    return;
  }
  object->kind = OBJECT_FILE;
  struct path* const path = (struct path*)ADDRESS_OF(file, struct file, f_path);
  object->path_state =
      (__u8)write_path(task, path, object->bytes, &object->size, WEFT_WAIT_PATH_BYTES, MOST_WAIT_PATH_STEPS);
}
