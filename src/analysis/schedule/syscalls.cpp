#include "analysis/schedule/syscalls.hpp"

#include <linux/futex.h>
#include <seccomp.h>

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "base/names.hpp"
#include "model/environment.hpp"

namespace weft::analysis {
namespace {

struct ArchitectureNames {
  const char* machine;  ///< A pattern for what uname says.
  const char* seccomp;
  const char* compat = nullptr;
};

/// The first is Architecture::unknown. Byte order changes no number.
constexpr ArchitectureNames architecture_names[] = {
    {"", ""},
    {"x86_64", "x86_64", "x86"},
    {"i[3-6]86", "x86"},
    {"aarch64*", "aarch64", "arm"},
    {"armv*", "arm"},
    {"ppc64*", "ppc64", "ppc"},
    {"ppc", "ppc"},
    {"s390x", "s390x", "s390"},
    {"s390", "s390"},
    {"mips64", "mips64", "mips"},
    {"mips", "mips"},
    {"parisc64", "parisc64", "parisc"},
    {"parisc", "parisc"},
    {"riscv64", "riscv64"},
    {"loongarch64", "loongarch64"},
};
constexpr size_t architecture_count = std::size(architecture_names);
constexpr auto x86_64 = Architecture{1};
static_assert(std::string_view(architecture_names[1].seccomp) == "x86_64");

// No architecture numbers a call with these bits. The one above them marks a call of x86-64's x32 programs.
constexpr unsigned architecture_shift = 24;
constexpr int32_t architecture_mask = 0x3f << architecture_shift;
constexpr int32_t x32_bit = 1 << 30;

/// What a call returns inside the kernel when a signal interrupts it and it will go on as restart_syscall.
constexpr int64_t restart_block_result = -516;

/// The calls that are looked for in every event are kept here, as libseccomp takes a while to find one.
struct Numbering {
  uint32_t token = 0;  ///< libseccomp's; 0 if it does not know the architecture.
  Architecture compat = Architecture::unknown;
  int32_t futex = 0, futex_time64 = 0, restart = 0, execve = 0, execveat = 0, semop = 0, semtimedop = 0;
  std::array<int32_t, 6> signal_senders{};

  bool is_futex(int32_t syscall) const { return syscall == futex || syscall == futex_time64; }
  bool is_exec(int32_t syscall) const { return syscall == execve || syscall == execveat; }
};

std::array<Numbering, architecture_count> look_up_numberings() {
  std::array<Numbering, architecture_count> numberings;
  for (size_t row = 0; row < architecture_count; ++row) {
    const ArchitectureNames& names = architecture_names[row];
    const uint32_t token = ::seccomp_arch_resolve_name(names.seccomp);
    const auto find = [&](const char* name) {
      const int number = token != 0 ? ::seccomp_syscall_resolve_name_arch(token, name) : -1;
      return number >= 0 ? syscall_of(number, static_cast<Architecture>(row)) : INT32_MIN;
    };
    const std::string_view compat = names.compat != nullptr ? names.compat : names.seccomp;
    const auto compat_row = std::ranges::find(architecture_names, compat, &ArchitectureNames::seccomp);
    numberings[row] = {token,
                       static_cast<Architecture>(compat_row - architecture_names),
                       find("futex"),
                       find("futex_time64"),
                       find("restart_syscall"),
                       find("execve"),
                       find("execveat"),
                       find("semop"),
                       find("semtimedop"),
                       {find("kill"), find("tkill"), find("tgkill"), find("rt_sigqueueinfo"),
                        find("rt_tgsigqueueinfo"), find("pidfd_send_signal")}};
  }
  return numberings;
}

const Numbering& numbering_of(Architecture architecture) {
  static const std::array<Numbering, architecture_count> numberings = look_up_numberings();
  return numberings[static_cast<size_t>(architecture)];
}

Architecture architecture_of_call(int32_t syscall) {
  return static_cast<Architecture>((syscall & architecture_mask) >> architecture_shift);
}

int32_t with_architecture(int32_t syscall, Architecture architecture) {
  return syscall == no_syscall ? no_syscall : syscall_of(syscall & ~architecture_mask, architecture);
}

Architecture architecture_named(std::string_view machine) {
  for (size_t row = 1; row < architecture_count; ++row) {
    if (glob_matches(architecture_names[row].machine, machine)) return static_cast<Architecture>(row);
  }
  return Architecture::unknown;
}

bool is_wide(uint64_t word) { return word > UINT32_MAX; }

/// As x86-64 loads a program, it changes the call's number to that of execve in the new architecture.
Architecture architecture_after_exec(uint64_t number, Architecture machine) {
  if (machine == x86_64) {
    for (const Architecture each : {machine, compat_of(machine)}) {
      if (syscall_of(number, each) == numbering_of(each).execve) return each;
    }
  }
  return Architecture::unknown;
}

}  // namespace

Architecture architecture_of(const TraceInfo& trace) {
  return architecture_named(model::environment_entry(trace.environment, "machine"));
}

Architecture compat_of(Architecture machine) { return numbering_of(machine).compat; }

int32_t syscall_of(uint64_t number, Architecture architecture) {
  const auto low = static_cast<int32_t>(number);
  if (low < 0 || (low & architecture_mask) != 0) return no_syscall;
  return low | static_cast<int32_t>(architecture) << architecture_shift;
}

int32_t as_compat(int32_t syscall) {
  return syscall == no_syscall ? no_syscall
                               : with_architecture(syscall, compat_of(architecture_of_call(syscall)));
}

std::string syscall_name(int32_t syscall) {
  if (syscall == no_syscall) return {};
  const int32_t number = syscall & ~architecture_mask;
  const Architecture architecture = architecture_of_call(syscall);
  const uint32_t token =
      architecture == x86_64 && (number & x32_bit) != 0 ? SCMP_ARCH_X32 : numbering_of(architecture).token;
  const std::unique_ptr<char, decltype(&std::free)> name(
      token != 0 ? ::seccomp_syscall_resolve_num_arch(token, number) : nullptr, &std::free);
  return name ? name.get() : "syscall_" + std::to_string(number);
}

bool sends_signal(int32_t syscall) {
  return syscall != no_syscall &&
         std::ranges::count(numbering_of(architecture_of_call(syscall)).signal_senders, syscall) != 0;
}

bool is_semop(int32_t syscall) {
  if (syscall == no_syscall) return false;
  const Numbering& numbering = numbering_of(architecture_of_call(syscall));
  return syscall == numbering.semop || syscall == numbering.semtimedop;
}

/// The event has six registers, whatever the call needs, and a 32-bit program cannot fill their upper halves.
Architecture ThreadSyscalls::architecture_at_entry(const SyscallEntry& entry) const {
  const bool is_native = architecture_ == entry.machine || compat_of(entry.machine) == entry.machine ||
                         !entry.has_arguments || std::ranges::any_of(entry.arguments, is_wide);
  return is_native ? entry.machine : architecture_;
}

bool ThreadSyscalls::needs_arguments(const SyscallEntry& entry) const {
  const Numbering& numbering = numbering_of(architecture_);
  return architecture_ != entry.machine || numbering.is_exec(current_) ||
         numbering.is_futex(syscall_of(entry.number, architecture_));
}

int32_t ThreadSyscalls::call_of(const SyscallEntry& entry) const {
  return syscall_of(entry.number, architecture_at_entry(entry));
}

int32_t ThreadSyscalls::call_of(const SyscallExit& exit) const {
  ThreadSyscalls after = *this;
  const bool is_exec = after.leave(exit);
  return is_exec && current_ != no_syscall ? current_ : syscall_of(exit.number, after.architecture_);
}

void ThreadSyscalls::enter(const SyscallEntry& entry) {
  // A trace can have entries alone.
  if (numbering_of(architecture_).is_exec(current_)) forget();
  architecture_ = architecture_at_entry(entry);
  current_ = syscall_of(entry.number, architecture_);
  const Numbering& numbering = numbering_of(architecture_);
  if (current_ == numbering.restart && resumable_ != no_syscall) {
    current_ = resumable_;
  } else if (numbering.is_futex(current_)) {
    futex_ = {entry.arguments[0], true, (entry.arguments[1] & FUTEX_PRIVATE_FLAG) != 0};
  } else {
    futex_ = {};
  }
}

bool ThreadSyscalls::leave(const SyscallExit& exit) {
  const auto [number, result, machine] = exit;
  const int32_t call = std::exchange(current_, no_syscall);
  const Numbering& numbering = numbering_of(architecture_);
  if (result == restart_block_result && call != numbering.restart) resumable_ = call;
  if (result != 0) return false;
  // The entry can be missing: the trace may lack it, or the thread may have taken over its main thread's id
  // in the exec. Without the entry only x86-64's number is trusted, since x86's number for execve is x86-64's
  // for munmap.
  const bool is_exec = numbering.is_exec(call) ||
                       (machine == x86_64 && syscall_of(number, x86_64) == numbering_of(x86_64).execve);
  if (is_exec) architecture_ = architecture_after_exec(number, machine);
  return is_exec;
}

/// weft does not unwind 32-bit stacks, so a longer stack shows that the thread is a 64-bit one.
bool ThreadSyscalls::see_stack(std::span<const uint64_t> addresses, Architecture machine) {
  if (architecture_ != Architecture::unknown || addresses.empty()) return false;
  architecture_ = addresses.size() > 1 || is_wide(addresses[0]) ? machine : compat_of(machine);
  current_ = with_architecture(current_, architecture_);
  return true;
}

}  // namespace weft::analysis
