#include "present/events/syscall_constants.hpp"

#include <fcntl.h>
#include <linux/futex.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <ctime>

namespace weft::present {
namespace {

namespace constants {

struct Named {
  uint32_t value;
  std::string_view name;
};

/// The C library defines it as 0 on 64-bit machines.
#ifdef __aarch64__
constexpr uint32_t kernel_large_file = 0400000;
#else
constexpr uint32_t kernel_large_file = 0100000;
#endif

// Flags are in the order in which strace prints them.
#define NAMED(name) {static_cast<uint32_t>(name), #name}
constexpr Named access_modes[] = {NAMED(R_OK), NAMED(W_OK), NAMED(X_OK)};
constexpr Named at_flags[] = {NAMED(AT_SYMLINK_NOFOLLOW), NAMED(AT_SYMLINK_FOLLOW), NAMED(AT_NO_AUTOMOUNT),
                              NAMED(AT_EMPTY_PATH)};
constexpr Named unlink_flags[] = {NAMED(AT_REMOVEDIR)};
constexpr Named access_flags[] = {NAMED(AT_SYMLINK_NOFOLLOW), NAMED(AT_EACCESS), NAMED(AT_EMPTY_PATH)};
constexpr Named statx_syncs[] = {NAMED(AT_STATX_SYNC_AS_STAT), NAMED(AT_STATX_FORCE_SYNC),
                                 NAMED(AT_STATX_DONT_SYNC)};
constexpr Named statx_fields[] = {
    NAMED(STATX_ALL), NAMED(STATX_BASIC_STATS), NAMED(STATX_TYPE),   NAMED(STATX_MODE),  NAMED(STATX_NLINK),
    NAMED(STATX_UID), NAMED(STATX_GID),         NAMED(STATX_ATIME),  NAMED(STATX_MTIME), NAMED(STATX_CTIME),
    NAMED(STATX_INO), NAMED(STATX_SIZE),        NAMED(STATX_BLOCKS), NAMED(STATX_BTIME), NAMED(STATX_MNT_ID)};
constexpr Named rename_flags[] = {NAMED(RENAME_NOREPLACE), NAMED(RENAME_EXCHANGE), NAMED(RENAME_WHITEOUT)};
constexpr Named protections[] = {NAMED(PROT_READ), NAMED(PROT_WRITE), NAMED(PROT_EXEC), NAMED(PROT_GROWSDOWN),
                                 NAMED(PROT_GROWSUP)};
constexpr Named remap_flags[] = {NAMED(MREMAP_MAYMOVE), NAMED(MREMAP_FIXED), NAMED(MREMAP_DONTUNMAP)};
constexpr Named sync_flags[] = {NAMED(MS_ASYNC), NAMED(MS_INVALIDATE), NAMED(MS_SYNC)};
constexpr Named whences[] = {NAMED(SEEK_SET), NAMED(SEEK_CUR), NAMED(SEEK_END), NAMED(SEEK_DATA),
                             NAMED(SEEK_HOLE)};
constexpr Named clocks[] = {
    NAMED(CLOCK_REALTIME),          NAMED(CLOCK_MONOTONIC),     NAMED(CLOCK_PROCESS_CPUTIME_ID),
    NAMED(CLOCK_THREAD_CPUTIME_ID), NAMED(CLOCK_MONOTONIC_RAW), NAMED(CLOCK_REALTIME_COARSE),
    NAMED(CLOCK_MONOTONIC_COARSE),  NAMED(CLOCK_BOOTTIME),      NAMED(CLOCK_TAI)};
constexpr Named timer_flags[] = {NAMED(TIMER_ABSTIME)};
constexpr Named futex_commands[] = {NAMED(FUTEX_WAIT),
                                    NAMED(FUTEX_WAKE),
                                    NAMED(FUTEX_REQUEUE),
                                    NAMED(FUTEX_CMP_REQUEUE),
                                    NAMED(FUTEX_WAKE_OP),
                                    NAMED(FUTEX_LOCK_PI),
                                    NAMED(FUTEX_UNLOCK_PI),
                                    NAMED(FUTEX_TRYLOCK_PI),
                                    NAMED(FUTEX_WAIT_BITSET),
                                    NAMED(FUTEX_WAKE_BITSET),
                                    NAMED(FUTEX_WAIT_REQUEUE_PI),
                                    NAMED(FUTEX_CMP_REQUEUE_PI)};
constexpr Named epoll_operations[] = {NAMED(EPOLL_CTL_ADD), NAMED(EPOLL_CTL_DEL), NAMED(EPOLL_CTL_MOD)};
constexpr Named lock_operations[] = {NAMED(LOCK_SH), NAMED(LOCK_EX), NAMED(LOCK_NB), NAMED(LOCK_UN)};
constexpr Named random_flags[] = {NAMED(GRND_NONBLOCK), NAMED(GRND_RANDOM), NAMED(GRND_INSECURE)};
constexpr Named wait_options[] = {NAMED(WNOHANG), NAMED(WEXITED),  NAMED(WSTOPPED), NAMED(WCONTINUED),
                                  NAMED(WNOWAIT), NAMED(__WCLONE), NAMED(__WALL),   NAMED(__WNOTHREAD)};
constexpr Named clone_flags[] = {NAMED(CLONE_VM),
                                 NAMED(CLONE_FS),
                                 NAMED(CLONE_FILES),
                                 NAMED(CLONE_SIGHAND),
                                 NAMED(CLONE_PIDFD),
                                 NAMED(CLONE_PTRACE),
                                 NAMED(CLONE_VFORK),
                                 NAMED(CLONE_PARENT),
                                 NAMED(CLONE_THREAD),
                                 NAMED(CLONE_NEWNS),
                                 NAMED(CLONE_SYSVSEM),
                                 NAMED(CLONE_SETTLS),
                                 NAMED(CLONE_PARENT_SETTID),
                                 NAMED(CLONE_CHILD_CLEARTID),
                                 NAMED(CLONE_UNTRACED),
                                 NAMED(CLONE_CHILD_SETTID),
                                 NAMED(CLONE_NEWCGROUP),
                                 NAMED(CLONE_NEWUTS),
                                 NAMED(CLONE_NEWIPC),
                                 NAMED(CLONE_NEWUSER),
                                 NAMED(CLONE_NEWPID),
                                 NAMED(CLONE_NEWNET),
                                 NAMED(CLONE_IO)};
constexpr Named families[] = {NAMED(AF_UNSPEC),  NAMED(AF_UNIX),   NAMED(AF_INET), NAMED(AF_INET6),
                              NAMED(AF_NETLINK), NAMED(AF_PACKET), NAMED(AF_ALG),  NAMED(AF_VSOCK)};
constexpr Named message_flags[] = {
    NAMED(MSG_OOB),        NAMED(MSG_PEEK),     NAMED(MSG_DONTROUTE), NAMED(MSG_CTRUNC),
    NAMED(MSG_TRUNC),      NAMED(MSG_DONTWAIT), NAMED(MSG_EOR),       NAMED(MSG_WAITALL),
    NAMED(MSG_CONFIRM),    NAMED(MSG_ERRQUEUE), NAMED(MSG_NOSIGNAL),  NAMED(MSG_MORE),
    NAMED(MSG_WAITFORONE), NAMED(MSG_ZEROCOPY), NAMED(MSG_FASTOPEN),  NAMED(MSG_CMSG_CLOEXEC)};
constexpr Named shutdown_sides[] = {NAMED(SHUT_RD), NAMED(SHUT_WR), NAMED(SHUT_RDWR)};
constexpr Named open_modes[] = {NAMED(O_RDONLY), NAMED(O_WRONLY), NAMED(O_RDWR), NAMED(O_ACCMODE)};
constexpr Named open_flags[] = {NAMED(O_CREAT),    NAMED(O_EXCL),
                                NAMED(O_NOCTTY),   NAMED(O_TRUNC),
                                NAMED(O_APPEND),   NAMED(O_NONBLOCK),
                                NAMED(O_SYNC),     NAMED(O_DSYNC),
                                NAMED(O_DIRECT),   {kernel_large_file, "O_LARGEFILE"},
                                NAMED(O_NOFOLLOW), NAMED(O_NOATIME),
                                NAMED(O_CLOEXEC),  NAMED(O_PATH),
                                NAMED(O_TMPFILE),  NAMED(O_DIRECTORY),
                                NAMED(FASYNC)};
constexpr Named epoll_flags[] = {NAMED(EPOLL_CLOEXEC)};
constexpr Named event_flags[] = {NAMED(EFD_SEMAPHORE), NAMED(EFD_CLOEXEC), NAMED(EFD_NONBLOCK)};
constexpr Named map_types[] = {NAMED(MAP_SHARED), NAMED(MAP_PRIVATE), NAMED(MAP_SHARED_VALIDATE)};
constexpr Named map_flags[] = {NAMED(MAP_FIXED),          NAMED(MAP_ANONYMOUS),  NAMED(MAP_NORESERVE),
                               NAMED(MAP_POPULATE),       NAMED(MAP_NONBLOCK),   NAMED(MAP_GROWSDOWN),
                               NAMED(MAP_DENYWRITE),      NAMED(MAP_EXECUTABLE), NAMED(MAP_LOCKED),
                               NAMED(MAP_STACK),          NAMED(MAP_HUGETLB),    NAMED(MAP_SYNC),
                               NAMED(MAP_FIXED_NOREPLACE)};
constexpr Named memory_advice[] = {NAMED(MADV_NORMAL),    NAMED(MADV_RANDOM),   NAMED(MADV_SEQUENTIAL),
                                   NAMED(MADV_WILLNEED),  NAMED(MADV_DONTNEED), NAMED(MADV_FREE),
                                   NAMED(MADV_REMOVE),    NAMED(MADV_DONTFORK), NAMED(MADV_DOFORK),
                                   NAMED(MADV_MERGEABLE), NAMED(MADV_HUGEPAGE), NAMED(MADV_NOHUGEPAGE),
                                   NAMED(MADV_DONTDUMP),  NAMED(MADV_DODUMP),   NAMED(MADV_WIPEONFORK),
                                   NAMED(MADV_COLD),      NAMED(MADV_PAGEOUT)};
constexpr Named file_advice[] = {NAMED(POSIX_FADV_NORMAL),     NAMED(POSIX_FADV_RANDOM),
                                 NAMED(POSIX_FADV_SEQUENTIAL), NAMED(POSIX_FADV_WILLNEED),
                                 NAMED(POSIX_FADV_DONTNEED),   NAMED(POSIX_FADV_NOREUSE)};
constexpr Named mask_changes[] = {NAMED(SIG_BLOCK), NAMED(SIG_UNBLOCK), NAMED(SIG_SETMASK)};
constexpr Named resources[] = {
    NAMED(RLIMIT_CPU),      NAMED(RLIMIT_FSIZE), NAMED(RLIMIT_DATA),   NAMED(RLIMIT_STACK),
    NAMED(RLIMIT_CORE),     NAMED(RLIMIT_RSS),   NAMED(RLIMIT_NPROC),  NAMED(RLIMIT_NOFILE),
    NAMED(RLIMIT_MEMLOCK),  NAMED(RLIMIT_AS),    NAMED(RLIMIT_LOCKS),  NAMED(RLIMIT_SIGPENDING),
    NAMED(RLIMIT_MSGQUEUE), NAMED(RLIMIT_NICE),  NAMED(RLIMIT_RTPRIO), NAMED(RLIMIT_RTTIME)};
constexpr Named fcntl_commands[] = {
    NAMED(F_DUPFD),      NAMED(F_GETFD),     NAMED(F_SETFD),      NAMED(F_GETFL),         NAMED(F_SETFL),
    NAMED(F_GETLK),      NAMED(F_SETLK),     NAMED(F_SETLKW),     NAMED(F_SETOWN),        NAMED(F_GETOWN),
    NAMED(F_OFD_GETLK),  NAMED(F_OFD_SETLK), NAMED(F_OFD_SETLKW), NAMED(F_DUPFD_CLOEXEC), NAMED(F_SETPIPE_SZ),
    NAMED(F_GETPIPE_SZ), NAMED(F_ADD_SEALS), NAMED(F_GET_SEALS)};
constexpr Named ioctl_requests[] = {NAMED(TCGETS),    NAMED(TCSETS),    NAMED(TCSETSW),    NAMED(TCSETSF),
                                    NAMED(TIOCGPGRP), NAMED(TIOCSPGRP), NAMED(TIOCGWINSZ), NAMED(TIOCSWINSZ),
                                    NAMED(TIOCSCTTY), NAMED(FIONREAD),  NAMED(FIONBIO),    NAMED(FIOCLEX),
                                    NAMED(FIONCLEX),  NAMED(FIOASYNC)};
constexpr Named prctl_options[] = {NAMED(PR_SET_PDEATHSIG),    NAMED(PR_GET_DUMPABLE),
                                   NAMED(PR_SET_DUMPABLE),     NAMED(PR_SET_NAME),
                                   NAMED(PR_GET_NAME),         NAMED(PR_SET_SECCOMP),
                                   NAMED(PR_CAPBSET_READ),     NAMED(PR_CAPBSET_DROP),
                                   NAMED(PR_SET_TIMERSLACK),   NAMED(PR_SET_CHILD_SUBREAPER),
                                   NAMED(PR_SET_NO_NEW_PRIVS), NAMED(PR_SET_THP_DISABLE),
                                   NAMED(PR_CAP_AMBIENT)};
constexpr Named socket_types[] = {NAMED(SOCK_STREAM), NAMED(SOCK_DGRAM), NAMED(SOCK_RAW),
                                  NAMED(SOCK_SEQPACKET)};
constexpr Named socket_flags[] = {NAMED(SOCK_CLOEXEC), NAMED(SOCK_NONBLOCK)};
constexpr Named socket_levels[] = {NAMED(SOL_IP), NAMED(SOL_SOCKET), NAMED(SOL_TCP), NAMED(SOL_IPV6)};
constexpr Named socket_options[] = {NAMED(SO_REUSEADDR), NAMED(SO_TYPE),    NAMED(SO_ERROR),
                                    NAMED(SO_BROADCAST), NAMED(SO_SNDBUF),  NAMED(SO_RCVBUF),
                                    NAMED(SO_KEEPALIVE), NAMED(SO_LINGER),  NAMED(SO_REUSEPORT),
                                    NAMED(SO_PASSCRED),  NAMED(SO_PEERCRED)};
constexpr Named tcp_options[] = {NAMED(TCP_NODELAY),   NAMED(TCP_CORK),     NAMED(TCP_KEEPIDLE),
                                 NAMED(TCP_KEEPINTVL), NAMED(TCP_KEEPCNT),  NAMED(TCP_DEFER_ACCEPT),
                                 NAMED(TCP_INFO),      NAMED(TCP_QUICKACK), NAMED(TCP_FASTOPEN)};
constexpr Named ip_protocols[] = {NAMED(IPPROTO_IP), NAMED(IPPROTO_ICMP), NAMED(IPPROTO_TCP),
                                  NAMED(IPPROTO_UDP), NAMED(IPPROTO_ICMPV6)};
#undef NAMED
/// Only x86 has this call.
constexpr Named arch_options[] = {
    {0x1001, "ARCH_SET_GS"}, {0x1002, "ARCH_SET_FS"}, {0x1003, "ARCH_GET_FS"}, {0x1004, "ARCH_GET_GS"}};

}  // namespace constants

using Names = std::span<const constants::Named>;

void put_one_of(Output& output, Names names, uint32_t value) {
  const auto found = std::ranges::find(names, value, &constants::Named::value);
  found != names.end() ? output.put(found->name) : put_hex_or_zero(output, value);
}

/// Each has a bar before it, unless it is the first thing after `start`.
void put_more_flags(Output& output, size_t start, Names names, uint32_t bits) {
  const auto separate = [&] {
    if (output.size() != start) output.put('|');
  };
  for (const auto& [flag, name] : names) {
    if ((bits & flag) != flag) continue;
    separate();
    output.put(name);
    bits &= ~flag;
  }
  if (bits == 0) return;
  separate();
  output.put_hexadecimal(bits);
}

void put_flags(Output& output, Names names, uint32_t bits, std::string_view none = "0") {
  bits != 0 ? put_more_flags(output, output.size(), names, bits) : output.put(none);
}

/// For an argument whose bits under `mask` are one of `choices`, and whose others are flags.
void put_choice_and_flags(Output& output, Names choices, uint32_t mask, Names flags, uint32_t bits) {
  const size_t start = output.size();
  put_one_of(output, choices, bits & mask);
  put_more_flags(output, start, flags, bits & ~mask);
}

void put_signal(Output& output, uint32_t number) {
  constexpr uint32_t first_real_time = 32, last = 64;
  if (const char* const name =
          number < first_real_time ? ::sigabbrev_np(static_cast<int>(number)) : nullptr) {
    output.put("SIG");
    output.put(number == SIGIO ? "IO" : name);
  } else if (number == first_real_time) {
    output.put("SIGRTMIN");
  } else if (number > first_real_time && number <= last) {
    output.put("SIGRT_");
    output.put_unsigned(number - first_real_time);
  } else {
    output.put_signed(static_cast<int32_t>(number));
  }
}

void put_futex_operation(Output& output, uint32_t bits) {
  put_one_of(output, constants::futex_commands, bits & FUTEX_CMD_MASK);
  if ((bits & FUTEX_PRIVATE_FLAG) != 0) output.put("_PRIVATE");
  if ((bits & FUTEX_CLOCK_REALTIME) != 0) output.put("|FUTEX_CLOCK_REALTIME");
}

void put_clone_flags(Output& output, uint32_t bits) {
  const uint32_t flags = bits & ~CSIGNAL, signal = bits & CSIGNAL;
  if (flags != 0 || signal == 0) put_flags(output, constants::clone_flags, flags);
  if (flags != 0 && signal != 0) output.put('|');
  if (signal != 0) put_signal(output, signal);
}

}  // namespace

void put_hex_or_zero(Output& output, uint64_t bits) {
  bits != 0 ? output.put_hexadecimal(bits) : output.put('0');
}

void put_syscall_constant(Output& output, analysis::ArgumentKind kind, uint64_t bits,
                          const std::pair<uint32_t, uint32_t>& before) {
  using Kind = analysis::ArgumentKind;
  using namespace constants;
  constexpr uint32_t socket_type_mask = 0xf;
  const auto value = static_cast<uint32_t>(bits);
  switch (kind) {
    case Kind::access_mode:
      return put_flags(output, access_modes, value, "F_OK");
    case Kind::statx_flags:
      return put_choice_and_flags(output, statx_syncs, AT_STATX_SYNC_TYPE, at_flags, value);
    case Kind::statx_mask:
      return put_flags(output, statx_fields, value);
    case Kind::protection:
      return put_flags(output, protections, value, "PROT_NONE");
    case Kind::futex_operation:
      return put_futex_operation(output, value);
    case Kind::clone_flags:
      return put_clone_flags(output, value);
    case Kind::open_flags:
      return put_choice_and_flags(output, open_modes, O_ACCMODE, open_flags, value);
    case Kind::map_flags:
      return put_choice_and_flags(output, map_types, MAP_TYPE, map_flags, value);
    case Kind::socket_type:
      return put_choice_and_flags(output, socket_types, socket_type_mask, socket_flags, value);
    case Kind::signal:
      return put_signal(output, value);
    case Kind::at_flags:
      return put_flags(output, at_flags, value);
    case Kind::unlink_flags:
      return put_flags(output, unlink_flags, value);
    case Kind::access_flags:
      return put_flags(output, access_flags, value);
    case Kind::rename_flags:
      return put_flags(output, rename_flags, value);
    case Kind::remap_flags:
      return put_flags(output, remap_flags, value);
    case Kind::sync_flags:
      return put_flags(output, sync_flags, value);
    case Kind::timer_flags:
      return put_flags(output, timer_flags, value);
    case Kind::lock_operation:
      return put_flags(output, lock_operations, value);
    case Kind::random_flags:
      return put_flags(output, random_flags, value);
    case Kind::wait_options:
      return put_flags(output, wait_options, value);
    case Kind::message_flags:
      return put_flags(output, message_flags, value);
    case Kind::descriptor_flags:
      return put_flags(output, open_flags, value);
    case Kind::epoll_flags:
      return put_flags(output, epoll_flags, value);
    case Kind::event_flags:
      return put_flags(output, event_flags, value);
    case Kind::socket_flags:
      return put_flags(output, socket_flags, value);
    case Kind::whence:
      return put_one_of(output, whences, value);
    case Kind::clock:
      return put_one_of(output, clocks, value);
    case Kind::epoll_operation:
      return put_one_of(output, epoll_operations, value);
    case Kind::family:
      return put_one_of(output, families, value);
    case Kind::shutdown_side:
      return put_one_of(output, shutdown_sides, value);
    case Kind::memory_advice:
      return put_one_of(output, memory_advice, value);
    case Kind::file_advice:
      return put_one_of(output, file_advice, value);
    case Kind::mask_change:
      return put_one_of(output, mask_changes, value);
    case Kind::resource:
      return put_one_of(output, resources, value);
    case Kind::fcntl_command:
      return put_one_of(output, fcntl_commands, value);
    case Kind::ioctl_request:
      return put_one_of(output, ioctl_requests, value);
    case Kind::prctl_option:
      return put_one_of(output, prctl_options, value);
    case Kind::arch_option:
      return put_one_of(output, arch_options, value);
    case Kind::socket_level:
      return put_one_of(output, socket_levels, value);
    case Kind::socket_option:
      return put_one_of(output,
                        before.second == SOL_SOCKET ? Names(socket_options)
                        : before.second == SOL_TCP  ? tcp_options
                                                    : Names(),
                        value);
    case Kind::protocol:
      return put_one_of(output, before.first == AF_INET || before.first == AF_INET6 ? ip_protocols : Names(),
                        value);
    default:
      return put_hex_or_zero(output, bits);
  }
}

}  // namespace weft::present
