#pragma once

// Works out why a thread waited, from its system call and its stacks.

#include "analysis/explain/explanation.hpp"

namespace weft::analysis {

bool is_in_page_fault(std::span<const Frame> kernel_frames);

/// The kind of interrupt that made a wake-up, if any did. A packet on the loopback device is delivered in a
/// soft interrupt that its sender runs on the spot; for that one, `wake` becomes the sender's.
Interrupt identify_interrupt(Wake& wake, StackTable& stacks);

/// The call that a wait was in. A 64-bit program can make a 32-bit call, which only the kernel's stack shows.
int32_t syscall_of_wait(int32_t syscall, const NamedStack& stack);

/// How the thing that a thread waits for can be held.
enum class LockKind : uint8_t {
  none,  ///< It is not a lock, or the waker is always its only holder.
  exclusive,
  unknown,  ///< A futex that its users queue for.
  shared,
  pthread_rwlock,  ///< Exclusive or shared, by what the writer waits for.
  semaphore,
};
/// `frames` are the waiter's.
LockKind lock_kind_of_futex(std::span<const Frame> frames);

/// The cause of a blocked part whose stack, system call and interrupt are set.
Cause cause_of_blocking(const Part& part, bool is_uninterruptible, int32_t waker_syscall, StackTable& stacks);

/// Whether a part with its cause waits for the file or peer of its stack. That is its system call's, or else
/// what it has faulted on.
bool is_for_its_file(const Part& part, StackTable& stacks);

}  // namespace weft::analysis
