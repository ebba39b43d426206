#pragma once

// System calls' names. The kernel's events give only a number, whose meaning depends on the architecture of
// the call: the traced machine's own, or the 32-bit one that its kernel also runs.

#include <array>
#include <span>
#include <string>

#include <weft/schema.hpp>

namespace weft::analysis {

/// One numbering of system calls.
enum class Architecture : uint8_t { unknown };  // The other values are rows of a table.

Architecture architecture_of(const TraceInfo& trace);
/// That of the 32-bit programs on such a machine; its own, if it runs no others.
Architecture compat_of(Architecture machine);

/// A system call is stored as one integer, which holds its number and its architecture.
constexpr int32_t no_syscall = -1;
int32_t syscall_of(uint64_t number, Architecture architecture);
/// The same number, as a call of the 32-bit programs of its architecture.
int32_t as_compat(int32_t syscall);
/// "syscall_N" if its architecture is not known, or libseccomp has no name for it. Empty for `no_syscall`.
std::string syscall_name(int32_t syscall);
/// Whether it is an operation on System V semaphores.
bool is_semop(int32_t syscall);
bool sends_signal(int32_t syscall);

/// The futex that a call is about.
struct Futex {
  uint64_t address = 0;
  bool is_given = false;
  bool is_private = false;  ///< To one process.
};

struct SyscallEntry {
  uint64_t number = 0;
  Architecture machine = Architecture::unknown;
  bool has_arguments = false;
  std::array<uint64_t, 6> arguments{};
};

struct SyscallExit {
  uint64_t number = 0;
  int64_t result = 0;
  Architecture machine = Architecture::unknown;
};

/// Follows one thread in and out of system calls, and works out their architecture.
class ThreadSyscalls {
 public:
  /// The call that it is in. One that a signal has interrupted goes on under its first name.
  int32_t current() const { return current_; }
  Futex futex() const { return current_ != no_syscall ? futex_ : Futex(); }
  /// The call of an entry or exit that is about to be seen.
  int32_t call_of(const SyscallEntry& entry) const;
  int32_t call_of(const SyscallExit& exit) const;
  /// Whether an entry's arguments would make a difference. Most do not, and need not be read.
  bool needs_arguments(const SyscallEntry& entry) const;

  void enter(const SyscallEntry& entry);
  /// Returns whether the call was an exec that succeeded.
  bool leave(const SyscallExit& exit);
  /// Learns from the user stack that weft recorded of a wait. Returns whether current() has changed.
  bool see_stack(std::span<const uint64_t> addresses, Architecture machine);
  /// Call it when events are missing, since an exec among them could have changed the architecture.
  void forget() { *this = {}; }
  void inherit(const ThreadSyscalls& parent) { architecture_ = parent.architecture_; }

 private:
  Architecture architecture_at_entry(const SyscallEntry& entry) const;

  Architecture architecture_ = Architecture::unknown;
  int32_t current_ = no_syscall, resumable_ = no_syscall;
  Futex futex_;
};

}  // namespace weft::analysis
