#include "itrace/x86/kernel_writes.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <sys/times.h>
#include <sys/timex.h>
#include <sys/ucontext.h>
#include <sys/utsname.h>

#include <algorithm>
#include <csignal>

#include "itrace/x86/system_calls.hpp"

namespace weft::itrace::x86 {
namespace {

/// How much a system call writes at a pointer.
enum class Written : uint8_t {
  fixed,
  if_positive,     ///< Fixed, but written only if the result is more than 0.
  if_interrupted,  ///< Fixed, and written only by an interrupted sleep.
  by_result,       ///< As many items as the result says, but at most as many as argument `count`.
  by_argument,     ///< As many items as argument `count`.
  socket_address,  ///< Argument `count` points to its length, which is written too.
  vectors,         ///< The result is spread over `count` iovecs.
  descriptor_set,
  poll_results,
  message,
  messages,
  by_request,  ///< It depends on another argument.
};

/// One output of a system call.
struct CallOutput {
  uint16_t number;
  uint8_t pointer;  ///< Arguments are counted from 0.
  Written size;
  uint16_t item_bytes = 1;
  uint8_t count = 0;
};

constexpr uint16_t time_bytes = sizeof(timespec), timer_bytes = 2 * time_bytes, action_bytes = 32,
                   statx_bytes = 256;

constexpr CallOutput outputs[] = {
    {SYS_read, 1, Written::by_result, 1, 2},
    {SYS_pread64, 1, Written::by_result, 1, 2},
    {SYS_readv, 1, Written::vectors, 1, 2},
    {SYS_preadv, 1, Written::vectors, 1, 2},
    {SYS_preadv2, 1, Written::vectors, 1, 2},
    {SYS_process_vm_readv, 1, Written::vectors, 1, 2},
    {SYS_getdents, 1, Written::by_result, 1, 2},
    {SYS_getdents64, 1, Written::by_result, 1, 2},
    {SYS_getcwd, 0, Written::by_result, 1, 1},
    {SYS_readlink, 1, Written::by_result, 1, 2},
    {SYS_readlinkat, 2, Written::by_result, 1, 3},
    {SYS_getrandom, 0, Written::by_result, 1, 1},
    {SYS_getxattr, 2, Written::by_result, 1, 3},
    {SYS_lgetxattr, 2, Written::by_result, 1, 3},
    {SYS_fgetxattr, 2, Written::by_result, 1, 3},
    {SYS_listxattr, 1, Written::by_result, 1, 2},
    {SYS_llistxattr, 1, Written::by_result, 1, 2},
    {SYS_flistxattr, 1, Written::by_result, 1, 2},
    {SYS_stat, 1, Written::fixed, sizeof(struct stat)},
    {SYS_fstat, 1, Written::fixed, sizeof(struct stat)},
    {SYS_lstat, 1, Written::fixed, sizeof(struct stat)},
    {SYS_newfstatat, 2, Written::fixed, sizeof(struct stat)},
    {SYS_statx, 4, Written::fixed, statx_bytes},
    {SYS_statfs, 1, Written::fixed, sizeof(struct statfs)},
    {SYS_fstatfs, 1, Written::fixed, sizeof(struct statfs)},
    {SYS_pipe, 0, Written::fixed, 8},
    {SYS_pipe2, 0, Written::fixed, 8},
    {SYS_socketpair, 3, Written::fixed, 8},
    {SYS_sendfile, 2, Written::fixed, 8},
    {SYS_splice, 1, Written::fixed, 8},
    {SYS_splice, 3, Written::fixed, 8},
    {SYS_copy_file_range, 1, Written::fixed, 8},
    {SYS_copy_file_range, 3, Written::fixed, 8},
    {SYS_ioctl, 2, Written::by_request},
    {SYS_fcntl, 2, Written::by_request},

    {SYS_recvfrom, 1, Written::by_result, 1, 2},
    {SYS_recvfrom, 4, Written::socket_address, 1, 5},
    {SYS_recvmsg, 1, Written::message},
    {SYS_recvmmsg, 1, Written::messages},
    {SYS_sendmmsg, 1, Written::messages},
    {SYS_accept, 1, Written::socket_address, 1, 2},
    {SYS_accept4, 1, Written::socket_address, 1, 2},
    {SYS_getsockname, 1, Written::socket_address, 1, 2},
    {SYS_getpeername, 1, Written::socket_address, 1, 2},
    {SYS_getsockopt, 3, Written::socket_address, 1, 4},
    {SYS_mq_timedreceive, 1, Written::by_result, 1, 2},
    {SYS_mq_timedreceive, 3, Written::fixed, 4},
    {SYS_msgrcv, 1, Written::by_request},

    {SYS_poll, 0, Written::poll_results, 1, 1},
    {SYS_ppoll, 0, Written::poll_results, 1, 1},
    {SYS_ppoll, 2, Written::fixed, time_bytes},
    {SYS_select, 1, Written::descriptor_set},
    {SYS_select, 2, Written::descriptor_set},
    {SYS_select, 3, Written::descriptor_set},
    {SYS_select, 4, Written::fixed, time_bytes},
    {SYS_pselect6, 1, Written::descriptor_set},
    {SYS_pselect6, 2, Written::descriptor_set},
    {SYS_pselect6, 3, Written::descriptor_set},
    {SYS_pselect6, 4, Written::fixed, time_bytes},
    {SYS_epoll_wait, 1, Written::by_result, sizeof(epoll_event), 2},
    {SYS_epoll_pwait, 1, Written::by_result, sizeof(epoll_event), 2},
    {SYS_epoll_pwait2, 1, Written::by_result, sizeof(epoll_event), 2},
    {SYS_io_setup, 1, Written::fixed, 8},
    {SYS_io_getevents, 3, Written::by_result, 32, 2},
    {SYS_io_pgetevents, 3, Written::by_result, 32, 2},
    {SYS_io_uring_setup, 1, Written::fixed, 120},

    {SYS_time, 0, Written::fixed, 8},
    {SYS_gettimeofday, 0, Written::fixed, time_bytes},
    {SYS_gettimeofday, 1, Written::fixed, 8},
    {SYS_clock_gettime, 1, Written::fixed, time_bytes},
    {SYS_clock_getres, 1, Written::fixed, time_bytes},
    {SYS_nanosleep, 1, Written::if_interrupted, time_bytes},
    {SYS_clock_nanosleep, 3, Written::if_interrupted, time_bytes},
    {SYS_getitimer, 1, Written::fixed, timer_bytes},
    {SYS_setitimer, 2, Written::fixed, timer_bytes},
    {SYS_timer_create, 2, Written::fixed, 4},
    {SYS_timer_gettime, 1, Written::fixed, timer_bytes},
    {SYS_timer_settime, 3, Written::fixed, timer_bytes},
    {SYS_timerfd_gettime, 1, Written::fixed, timer_bytes},
    {SYS_timerfd_settime, 3, Written::fixed, timer_bytes},
    {SYS_times, 0, Written::fixed, sizeof(tms)},
    {SYS_adjtimex, 0, Written::fixed, sizeof(timex)},
    {SYS_clock_adjtime, 1, Written::fixed, sizeof(timex)},

    {SYS_rt_sigaction, 2, Written::fixed, action_bytes},
    {SYS_rt_sigprocmask, 2, Written::fixed, 8},
    {SYS_rt_sigpending, 0, Written::by_argument, 1, 1},
    {SYS_rt_sigtimedwait, 1, Written::fixed, sizeof(siginfo_t)},
    {SYS_sigaltstack, 1, Written::fixed, sizeof(stack_t)},
    {SYS_wait4, 1, Written::if_positive, 4},
    {SYS_wait4, 3, Written::if_positive, sizeof(rusage)},
    {SYS_waitid, 2, Written::fixed, 28},
    {SYS_waitid, 4, Written::fixed, sizeof(rusage)},
    {SYS_clone, 2, Written::by_request},
    {SYS_clone3, 0, Written::by_request},
    {SYS_prctl, 1, Written::by_request},
    {SYS_arch_prctl, 1, Written::by_request},
    {SYS_uname, 0, Written::fixed, sizeof(utsname)},
    {SYS_sysinfo, 0, Written::fixed, sizeof(struct sysinfo)},
    {SYS_getrusage, 1, Written::fixed, sizeof(rusage)},
    {SYS_getrlimit, 1, Written::fixed, sizeof(rlimit)},
    {SYS_prlimit64, 3, Written::fixed, sizeof(rlimit)},
    {SYS_getgroups, 1, Written::by_result, 4, 0},
    {SYS_getresuid, 0, Written::fixed, 4},
    {SYS_getresuid, 1, Written::fixed, 4},
    {SYS_getresuid, 2, Written::fixed, 4},
    {SYS_getresgid, 0, Written::fixed, 4},
    {SYS_getresgid, 1, Written::fixed, 4},
    {SYS_getresgid, 2, Written::fixed, 4},
    {SYS_getcpu, 0, Written::fixed, 4},
    {SYS_getcpu, 1, Written::fixed, 4},
    {SYS_sched_getaffinity, 2, Written::by_result, 1, 1},
    {SYS_sched_getparam, 1, Written::fixed, 4},
    {SYS_sched_rr_get_interval, 1, Written::fixed, time_bytes},
    {SYS_mincore, 2, Written::by_request},
};

using CallArguments = std::array<uint64_t, 6>;

CallArguments arguments_of(const Registers& registers) {
  return {registers[rdi], registers[rsi], registers[rdx], registers[r10], registers[r8], registers[r9]};
}

/// The size of what an ioctl returns. Newer requests have it in their number, and the terminal's do not.
uint64_t ioctl_bytes(uint32_t request) {
  constexpr uint64_t kernel_termios_bytes = 36;
  switch (request) {
    case TCGETS:
      return kernel_termios_bytes;
    case TIOCGWINSZ:
      return sizeof(winsize);
    case FIONREAD:
    case TIOCOUTQ:
    case TIOCGPGRP:
    case TIOCGSID:
      return sizeof(int);
    default:
      return (_IOC_DIR(request) & _IOC_READ) != 0 ? _IOC_SIZE(request) : 0;
  }
}

/// Lists the outputs of one call that has succeeded.
struct OutputLister {
  void add(uint64_t address, uint64_t size) const { list.add_kernel_write(space, address, size); }

  void add_vectors(uint64_t first, uint64_t count, uint64_t size) const {
    for (uint64_t entry = first; size != 0 && entry < first + count * sizeof(iovec); entry += sizeof(iovec)) {
      const uint64_t part = std::min(size, space.read_word(entry + offsetof(iovec, iov_len), 8));
      add(space.read_word(entry, 8), part);
      size -= part;
    }
  }

  void add_message(uint64_t header, uint64_t size, uint64_t name_room) const {
    const auto field = [&](size_t offset, unsigned bytes = 8) {
      return space.read_word(header + offset, bytes);
    };
    add_vectors(field(offsetof(msghdr, msg_iov)), field(offsetof(msghdr, msg_iovlen)), size);
    if (const uint64_t name = field(offsetof(msghdr, msg_name))) {
      add(name, std::min(name_room, field(offsetof(msghdr, msg_namelen), 4)));
      add(header + offsetof(msghdr, msg_namelen), 4);
    }
    add(field(offsetof(msghdr, msg_control)), field(offsetof(msghdr, msg_controllen)));
    add(header + offsetof(msghdr, msg_controllen), 8);
    add(header + offsetof(msghdr, msg_flags), 4);
  }

  void add_by_request(uint64_t number, uint64_t pointer) const {
    constexpr uint64_t get_fs = 0x1003, get_gs = 0x1004, name_bytes = 16, parent_tid_offset = 24;
    const auto request = static_cast<uint32_t>(arguments[1]);
    if (number == SYS_ioctl) add(pointer, ioctl_bytes(request));
    if (number == SYS_fcntl && (request == F_GETLK || request == F_OFD_GETLK)) add(pointer, sizeof(flock));
    if (number == SYS_msgrcv) add(pointer, sizeof(long) + result);
    if (number == SYS_mincore) add(pointer, (arguments[1] + page_bytes - 1) / page_bytes);
    if (number == SYS_prctl && arguments[0] == PR_GET_NAME) add(pointer, name_bytes);
    if (number == SYS_arch_prctl && (arguments[0] == get_fs || arguments[0] == get_gs)) add(pointer, 8);
    if (number == SYS_clone && (arguments[0] & CLONE_PARENT_SETTID) != 0) add(pointer, 4);
    if (number == SYS_clone3 && (space.read_word(pointer, 8) & CLONE_PARENT_SETTID) != 0)
      add(space.read_word(pointer + parent_tid_offset, 8), 4);
  }

  void add(const CallOutput& output) const {
    const uint64_t pointer = arguments[output.pointer], count = arguments[output.count];
    if (pointer == 0) return;
    switch (output.size) {
      case Written::if_positive:
        return add(pointer, result != 0 ? output.item_bytes : 0);
      case Written::fixed:
      case Written::if_interrupted:
        return add(pointer, output.item_bytes);
      case Written::by_result:
        return add(pointer, std::min(result, count) * output.item_bytes);
      case Written::by_argument:
        return add(pointer, count * output.item_bytes);
      case Written::socket_address:
        add(pointer, std::min(address_room, space.read_word(count, 4)));
        return add(count, 4);
      case Written::vectors:
        return add_vectors(pointer, count, result);
      case Written::descriptor_set:
        return add(pointer, (static_cast<uint32_t>(arguments[0]) + uint64_t{63}) / 64 * 8);
      case Written::poll_results:
        for (uint32_t index = 0; index < std::min<uint32_t>(static_cast<uint32_t>(count), UINT16_MAX);
             ++index)
          add(pointer + index * sizeof(pollfd) + offsetof(pollfd, revents), 2);
        return;
      case Written::message:
        return add_message(pointer, result, address_room);
      case Written::messages:
        for (uint64_t header = pointer; header < pointer + result * sizeof(mmsghdr);
             header += sizeof(mmsghdr)) {
          const uint64_t length = header + offsetof(mmsghdr, msg_len);
          if (output.number == SYS_recvmmsg) add_message(header, space.read_word(length, 4), address_room);
          add(length, 4);
        }
        return;
      case Written::by_request:
        return add_by_request(output.number, pointer);
    }
  }

  AccessList& list;
  const AddressSpace& space;
  CallArguments arguments;
  uint64_t result;
  uint64_t address_room;
};

}  // namespace

bool KernelWrites::are_possible(uint32_t number) {
  return std::ranges::count(outputs, number, &CallOutput::number) != 0;
}

KernelWrites::KernelWrites(const Registers& at_entry, bool has_32_bit_numbers, const AddressSpace& space)
    : number_(at_entry.raw.orig_rax), is_compat_(has_32_bit_numbers), space_(space) {
  const CallArguments arguments = arguments_of(at_entry);
  for (const CallOutput& output : outputs) {
    if (output.number != number_ || is_compat_) continue;
    if (output.size == Written::socket_address)
      address_room_ = static_cast<uint32_t>(space.read_word(arguments[output.count], 4));
    if (output.size == Written::message || output.size == Written::messages)
      address_room_ = static_cast<uint32_t>(
          space.read_word(arguments[output.pointer] + offsetof(msghdr, msg_namelen), 4));
  }
}

void KernelWrites::add_to(AccessList& list, const Registers& registers) const {
  const int64_t result = result_of(registers);
  if (is_compat_) {
    constexpr uint64_t compat_read = 3, compat_pread = 180;
    if (result > 0 && (number_ == compat_read || number_ == compat_pread))
      list.add_kernel_write(space_, static_cast<uint32_t>(registers[rcx]), result);
    return;
  }
  const OutputLister lister = {list, space_, arguments_of(registers), static_cast<uint64_t>(result),
                               address_room_};
  for (const CallOutput& output : outputs) {
    if (output.number == number_ &&
        (output.size == Written::if_interrupted ? result == erestart_restartblock : result >= 0))
      lister.add(output);
  }
}

void add_signal_frame(AccessList& list, const Registers& at_handler, const AddressSpace& space) {
  if (at_handler.is_32_bit()) return list.add_kernel_write(space, at_handler.sp(), 4);
  // The frame ends with the vector registers. The kernel notes their size in bytes that fxsave leaves free.
  constexpr uint64_t size_offset = 468, least_bytes = 512;
  const uint64_t vector_state =
      space.read_word(at_handler[rdx] + offsetof(ucontext_t, uc_mcontext.fpregs), 8);
  if (vector_state <= at_handler.sp()) return;
  const uint64_t end = vector_state + std::max(space.read_word(vector_state + size_offset, 4), least_bytes);
  list.add_kernel_write(space, at_handler.sp(), end - at_handler.sp());
}

}  // namespace weft::itrace::x86
