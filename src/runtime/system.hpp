#pragma once

// The few system services that the runtime uses. It calls the kernel directly where the C library's function
// is a cancellation point, or one that sanitizers and preloaded libraries replace.

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <ctime>
#include <utility>

namespace weft::runtime {

class KeepErrno {
 public:
  KeepErrno() = default;
  KeepErrno(const KeepErrno&) = delete;
  ~KeepErrno() { errno = saved_; }
  int saved() const { return saved_; }

 private:
  int saved_ = errno;
};

class BlockSignals {
 public:
  BlockSignals() {
    // A fault, or a system call that a seccomp filter traps, kills the process if its signal is blocked.
    uint64_t blocked = ~uint64_t{0};
    for (const int signal : {SIGSEGV, SIGBUS, SIGSYS, SIGTRAP}) blocked &= ~(uint64_t{1} << (signal - 1));
    ::syscall(SYS_rt_sigprocmask, SIG_BLOCK, &blocked, &saved_, sizeof saved_);
  }
  BlockSignals(const BlockSignals&) = delete;
  ~BlockSignals() { ::syscall(SYS_rt_sigprocmask, SIG_SETMASK, &saved_, nullptr, sizeof saved_); }

 private:
  uint64_t saved_ = 0;
};

/// A null timeout waits for ever.
inline void futex_wait(std::atomic<uint32_t>& word, uint32_t value, const timespec* timeout = nullptr) {
  ::syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, value, timeout);
}
inline void futex_wake(std::atomic<uint32_t>& word, int count = 1) {
  ::syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, count);
}

inline void sleep_briefly() {
  std::atomic<uint32_t> never{0};
  const timespec timeout = {0, 50'000};
  futex_wait(never, 0, &timeout);
}

class Descriptor {
 public:
  explicit Descriptor(long number) : number_(static_cast<int>(number)) {}
  Descriptor(const Descriptor&) = delete;
  ~Descriptor() {
    const KeepErrno keep;
    if (number_ >= 0) ::syscall(SYS_close, number_);
  }
  explicit operator bool() const { return number_ >= 0; }
  int get() const { return number_; }
  /// The caller is to close it.
  int release() { return std::exchange(number_, -1); }

 private:
  int number_;
};

inline uint32_t own_pid() { return static_cast<uint32_t>(::syscall(SYS_getpid)); }
inline uint32_t own_tid() { return static_cast<uint32_t>(::syscall(SYS_gettid)); }

inline uint64_t monotonic_ns() {
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<uint64_t>(now.tv_sec) * 1'000'000'000 + now.tv_nsec;
}

/// Orders memory accesses as a signal handler on the same thread sees them.
inline void signal_fence() { std::atomic_signal_fence(std::memory_order_seq_cst); }

/// As the kernel's READ_ONCE. A fence does not keep a compiler from moving a plain load to where it is used.
template <class Value>
inline Value read_once(const Value& value) {
  return *static_cast<const volatile Value*>(&value);
}

template <class Value>
inline char* put(char* to, Value value) {
  __builtin_memcpy(to, &value, sizeof value);
  return to + sizeof value;
}

/// A memcpy that ThreadSanitizer does not intercept. It would report a race when a second thread reuses a
/// chunk.
inline void copy_bytes(char* to, const char* from, size_t count) {
  const auto move = [&]<size_t size>(size_t offset) {
    __builtin_memcpy(to + offset, from + offset, size);
    __asm__("" : "+r"(to));  // Or the compiler turns the loop back into a call.
  };
  if (count >= 16) {
    for (size_t offset = 0; offset < count - 16; offset += 16) move.operator()<16>(offset);
    move.operator()<16>(count - 16);
  } else if (count >= 8) {
    move.operator()<8>(0);
    move.operator()<8>(count - 8);
  } else if (count >= 4) {
    move.operator()<4>(0);
    move.operator()<4>(count - 4);
  } else {
    for (size_t offset = 0; offset < count; ++offset) move.operator()<1>(offset);
  }
}

}  // namespace weft::runtime
