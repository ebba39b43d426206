#include "analysis/calls/signatures.hpp"

#include <map>

#include "base/text.hpp"

namespace weft::analysis {
namespace {

struct Signature {
  std::string_view calls;  ///< With spaces between them.
  uint8_t count;
  ArgumentKind kinds[6];
};

constexpr Signature takes(std::string_view calls, auto... kinds) {
  return {calls, sizeof...(kinds), {kinds...}};
}

std::span<const Signature> all_signatures() {
  using enum ArgumentKind;
  static constexpr Signature signatures[] = {
      takes("getpid getppid gettid getuid geteuid getgid getegid getpgrp setsid sched_yield pause fork vfork "
            "sync "
            "munlockall inotify_init rt_sigreturn restart_syscall"),
      // Files.
      takes("open", path, open_flags, mode),
      takes("openat", folder_fd, path, open_flags, mode),
      takes("openat2", folder_fd, path, pointer, size),
      takes("creat mkdir chmod", path, mode),
      takes("mkdirat fchmodat", folder_fd, path, mode),
      takes("close dup fsync fdatasync syncfs fchdir", fd),
      takes("close_range", natural, natural, hex),
      takes("dup2", fd, integer),
      takes("dup3", fd, integer, descriptor_flags),
      takes("read getdents getdents64", fd, pointer, size),
      takes("write", fd, data, size),
      takes("pread64", fd, pointer, size, offset),
      takes("pwrite64", fd, data, size, offset),
      takes("readv writev", fd, pointer, size),
      takes("preadv pwritev", fd, pointer, size, offset, offset),
      takes("preadv2 pwritev2", fd, pointer, size, offset, offset, hex),
      takes("lseek", fd, offset, whence),
      takes("sendfile", fd, integer, pointer, size),
      takes("splice copy_file_range", fd, pointer, integer, pointer, size, hex),
      takes("stat lstat statfs utime utimes", path, pointer),
      takes("fstat fstatfs", fd, pointer),
      takes("newfstatat", folder_fd, path, pointer, at_flags),
      takes("statx", folder_fd, path, statx_flags, statx_mask, pointer),
      takes("utimensat", folder_fd, path, pointer, at_flags),
      takes("access", path, access_mode),
      takes("faccessat", folder_fd, path, access_mode),
      takes("faccessat2", folder_fd, path, access_mode, access_flags),
      takes("chdir chroot rmdir unlink", path),
      takes("unlinkat", folder_fd, path, unlink_flags),
      takes("rename link symlink", path, path),
      takes("renameat", folder_fd, path, folder_fd, path),
      takes("renameat2", folder_fd, path, folder_fd, path, rename_flags),
      takes("linkat", folder_fd, path, folder_fd, path, at_flags),
      takes("symlinkat", path, folder_fd, path),
      takes("readlink", path, pointer, size),
      takes("readlinkat", folder_fd, path, pointer, size),
      takes("getxattr lgetxattr", path, path, pointer, size),
      takes("truncate", path, offset),
      takes("ftruncate", fd, offset),
      takes("fallocate", fd, hex, offset, offset),
      takes("fadvise64", fd, offset, size, file_advice),
      takes("fchmod", fd, mode),
      takes("chown lchown", path, integer, integer),
      takes("fchown", fd, integer, integer),
      takes("fchownat", folder_fd, path, integer, integer, at_flags),
      takes("umask", mode),
      takes("getcwd", pointer, size),
      takes("flock", fd, lock_operation),
      takes("fcntl", fd, fcntl_command, hex),
      takes("ioctl", fd, ioctl_request, hex),
      takes("pipe", pointer),
      takes("pipe2", pointer, descriptor_flags),
      takes("eventfd2", natural, event_flags),
      // Memory.
      takes("brk", pointer),
      takes("mmap", pointer, size, protection, map_flags, fd, hex),
      takes("mprotect", pointer, size, protection),
      takes("munmap mlock munlock", pointer, size),
      takes("mremap", pointer, size, size, remap_flags, pointer),
      takes("madvise", pointer, size, memory_advice),
      takes("msync", pointer, size, sync_flags),
      // Processes and signals.
      takes("execve", path, pointer, pointer),
      takes("execveat", folder_fd, path, pointer, pointer, at_flags),
      takes("clone", clone_flags, pointer, pointer, pointer, pointer),
      takes("clone3 set_robust_list", pointer, size),
      takes("unshare", clone_flags),
      takes("exit exit_group getpgid getsid setuid setgid alarm epoll_create", integer),
      takes("setpgid", integer, integer),
      takes("wait4", integer, pointer, wait_options, pointer),
      takes("kill tkill", integer, signal),
      takes("tgkill", integer, integer, signal),
      takes("rt_sigaction", signal, pointer, pointer, size),
      takes("rt_sigprocmask", mask_change, pointer, pointer, size),
      takes("rt_sigsuspend", pointer, size),
      takes("rt_sigtimedwait", pointer, pointer, pointer, size),
      takes("prlimit64", integer, resource, pointer, pointer),
      takes("getrlimit setrlimit", resource, pointer),
      takes("prctl", prctl_option, hex, hex, hex, hex),
      takes("arch_prctl", arch_option, pointer),
      takes("set_tid_address uname sysinfo times time", pointer),
      takes("rseq", pointer, hex, hex, hex),
      takes("sched_getaffinity sched_setaffinity", integer, natural, pointer),
      takes("getrandom", pointer, size, random_flags),
      // Waiting.
      takes("futex", pointer, futex_operation, natural, pointer, pointer, hex),
      takes("nanosleep sigaltstack gettimeofday", pointer, pointer),
      takes("clock_gettime clock_getres", clock, pointer),
      takes("clock_nanosleep", clock, timer_flags, pointer, pointer),
      takes("poll", pointer, natural, integer),
      takes("ppoll", pointer, natural, pointer, pointer, size),
      takes("select", integer, pointer, pointer, pointer, pointer),
      takes("pselect6", integer, pointer, pointer, pointer, pointer, pointer),
      takes("epoll_create1", epoll_flags),
      takes("epoll_ctl", fd, epoll_operation, integer, pointer),
      takes("epoll_wait", fd, pointer, integer, integer),
      takes("epoll_pwait", fd, pointer, integer, integer, pointer, size),
      // Sockets.
      takes("socket", family, socket_type, protocol),
      takes("socketpair", family, socket_type, protocol, pointer),
      takes("connect bind", fd, pointer, integer),
      takes("listen", fd, integer),
      takes("accept getsockname getpeername", fd, pointer, pointer),
      takes("accept4", fd, pointer, pointer, socket_flags),
      takes("sendto", fd, data, size, message_flags, pointer, integer),
      takes("recvfrom", fd, pointer, size, message_flags, pointer, pointer),
      takes("sendmsg recvmsg", fd, pointer, message_flags),
      takes("setsockopt", fd, socket_level, socket_option, pointer, integer),
      takes("getsockopt", fd, socket_level, socket_option, pointer, pointer),
      takes("shutdown", fd, shutdown_side),
  };
  return signatures;
}

}  // namespace

const std::span<const ArgumentKind>* signature_of(std::string_view call) {
  static const auto by_call = [] {
    std::map<std::string_view, std::span<const ArgumentKind>> kinds;
    for (const Signature& signature : all_signatures()) {
      for (std::string_view calls = signature.calls; !calls.empty();)
        kinds[take_until(calls, ' ')] = {signature.kinds, signature.count};
    }
    return kinds;
  }();
  const auto found = by_call.find(call);
  return found != by_call.end() ? &found->second : nullptr;
}

}  // namespace weft::analysis
