#include "capture/bpf/kernel_settings.hpp"

#include <bpf/btf.h>
#include <fmt/core.h>
#include <seccomp.h>
#include <sys/stat.h>

#include <memory>
#include <optional>
#include <span>

#include "capture/bpf/refusal.hpp"
#include "capture/tracefs/pid_namespace.hpp"

namespace weft::capture {
namespace {

constexpr const char* newer_kernel = "use Linux 6.1 or later, built with CONFIG_DEBUG_INFO_BTF";

/// The running kernel's description of its own types.
class KernelTypes {
 public:
  KernelTypes() : types_(::btf__parse_raw("/sys/kernel/btf/vmlinux"), &::btf__free) {
    if (!types_) throw BpfRefusal(ENOTSUP, "this kernel has no BTF in /sys/kernel/btf", newer_kernel);
  }

  bool has_tracepoint(const std::string& name) const {
    return ::btf__find_by_name_kind(types_.get(), ("btf_trace_" + name).c_str(), BTF_KIND_TYPEDEF) > 0;
  }

  /// Of a per-CPU variable, within each CPU's area.
  std::optional<int64_t> variable_offset(std::string_view name) const {
    const btf_type* const section = find(".data..percpu", BTF_KIND_DATASEC);
    if (section == nullptr) return {};
    for (const btf_var_secinfo& variable : std::span(::btf_var_secinfos(section), ::btf_vlen(section))) {
      if (name_at(::btf__type_by_id(types_.get(), variable.type)->name_off) == name) return variable.offset;
    }
    return {};
  }

  /// Looks inside unnamed members too.
  std::optional<int64_t> member_offset(const btf_type* type, std::string_view name) const {
    if (type == nullptr || !::btf_is_composite(type)) return {};
    for (uint32_t index = 0; index < ::btf_vlen(type); ++index) {
      const btf_member& member = ::btf_members(type)[index];
      const int64_t offset = ::btf_member_bit_offset(type, index) / 8;
      if (name_at(member.name_off) == name) return offset;
      if (member.name_off != 0) continue;
      if (const auto inner = member_offset(::btf__type_by_id(types_.get(), member.type), name))
        return offset + *inner;
    }
    return {};
  }

  const btf_type* find(const char* name, uint32_t kind) const {
    const int id = ::btf__find_by_name_kind(types_.get(), name, kind);
    return id > 0 ? ::btf__type_by_id(types_.get(), id) : nullptr;
  }

 private:
  std::string_view name_at(uint32_t offset) const { return ::btf__name_by_offset(types_.get(), offset); }

  std::unique_ptr<btf, decltype(&::btf__free)> types_;
};

/// From Linux 6.2 to 6.14 the count is a member of `pcpu_hot`.
int64_t find_preempt_count(const KernelTypes& types) {
  std::optional<int64_t> count = types.variable_offset("__preempt_count");
  if (const auto hot = count ? std::nullopt : types.variable_offset("pcpu_hot")) {
    if (const auto member = types.member_offset(types.find("pcpu_hot", BTF_KIND_STRUCT), "preempt_count"))
      count = *hot + *member;
  }
  const std::optional<int64_t> run_queue = types.variable_offset("runqueues");
  if (!count || !run_queue)
    throw BpfRefusal(ENOTSUP, "this kernel's BTF does not describe its per-CPU variables", newer_kernel);
  return *count - *run_queue;
}

using SyscallTable = uint8_t[2][WEFT_SYSCALL_COUNT];

void fill_in(SyscallTable& table, uint8_t kind, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    for (const bool is_compat : {false, true}) {
      const int number =
          ::seccomp_syscall_resolve_name_arch(is_compat ? SCMP_ARCH_X86 : SCMP_ARCH_X86_64, name);
      if (number >= 0 && number < WEFT_SYSCALL_COUNT) table[is_compat ? 1 : 0][number] = kind;
    }
  }
}

void classify_buffers(SyscallTable& table) {
  fill_in(table, BUFFER_PLAIN, {"read", "write", "recvfrom", "sendto"});
  fill_in(table, BUFFER_VECTOR, {"readv", "writev", "preadv2", "pwritev2"});
  fill_in(table, BUFFER_MESSAGE, {"recvmsg", "sendmsg"});
  fill_in(table, BUFFER_OF_FILE, {"sendfile", "sendfile64"});
  fill_in(table, BUFFER_CLOSES, {"close"});
}

void classify_syscalls(SyscallTable& table) {
  const auto classify = [&](syscall_kind kind, std::initializer_list<const char*> names) {
    fill_in(table, kind, names);
  };
  classify(SYSCALL_FUTEX, {"futex", "futex_time64"});
  classify(SYSCALL_DESCRIPTOR,
           {"read",      "write",     "readv",    "writev",     "pread64",         "pwrite64", "preadv",
            "pwritev",   "preadv2",   "pwritev2", "fsync",      "fdatasync",       "syncfs",   "fallocate",
            "ftruncate", "flock",     "fcntl",    "fcntl64",    "sync_file_range", "ioctl",    "fstat",
            "readahead", "fadvise64", "getdents", "getdents64", "connect",         "recvfrom", "recvmsg",
            "recvmmsg",  "sendto",    "sendmsg",  "sendmmsg",   "ftruncate64",     "fstat64"});
  classify(SYSCALL_POLL, {"poll", "ppoll", "ppoll_time64"});
  classify(SYSCALL_SELECT, {"epoll_wait", "epoll_pwait", "epoll_pwait2", "select", "_newselect", "pselect6",
                            "pselect6_time64"});
  classify(SYSCALL_PATH, {"open", "creat", "stat", "lstat", "stat64", "lstat64", "statfs", "access",
                          "readlink", "unlink", "rename", "mkdir", "rmdir", "truncate"});
  classify(SYSCALL_PATH_AT, {"openat", "openat2", "newfstatat", "fstatat64", "statx", "faccessat",
                             "faccessat2", "readlinkat", "unlinkat", "renameat", "renameat2", "mkdirat"});
  classify(SYSCALL_RESTART, {"restart_syscall"});
  // A child's end sends SIGCHLD before it wakes the waiting parent.
  classify(SYSCALL_AWAITS_SIGNAL,
           {"rt_sigtimedwait", "rt_sigtimedwait_time64", "wait4", "waitid", "waitpid"});
  classify(SYSCALL_MAPS, {"mmap", "mmap2", "mremap", "shmat", "execve", "execveat"});
}

}  // namespace

settings read_kernel_settings() {
#ifndef __x86_64__
  throw BpfRefusal(ENOTSUP, "weft's BPF programs are written for x86-64", "");
#endif
  const KernelTypes types;
  // It came with the maple tree, in the release that has all else that the programs use.
  if (!types.has_tracepoint("ma_write"))
    throw BpfRefusal(ENOTSUP, "this kernel is older than Linux 6.1", newer_kernel);
  settings result{};
  result.preempt_count_offset = find_preempt_count(types);
  // Kernels that count how often interrupts were disabled keep that in the third byte.
  result.hard_interrupt_mask =
      types.variable_offset("local_interrupt_disable_state") ? 0x7f000000 : 0x00ff0000;
  result.reads_stacks_after_waits = types.has_tracepoint("sched_exit_tp");
  result.has_casts = types.find("bpf_rdonly_cast", BTF_KIND_FUNC) != nullptr;
  result.has_socket_tracepoints = types.has_tracepoint("sock_recv_length");
  if (struct stat status{}; !is_in_host_pid_namespace() && ::stat("/proc/self/ns/pid", &status) == 0)
    result.pid_namespace = static_cast<uint32_t>(status.st_ino);
  classify_syscalls(result.syscall_kinds);
  classify_buffers(result.buffer_kinds);
  return result;
}

}  // namespace weft::capture
