#pragma once

// The CPU's counter, which programs read and the recorder turns into CLOCK_MONOTONIC.

#include <cstdint>
#include <cstdlib>
#include <cstring>

namespace weft::wire {

#if defined(__x86_64__) || defined(__i386__)

/// The kernel's name for the counter. It is trusted only while the kernel itself keeps time with it.
constexpr char counter_clocksource[] = "tsc";
/// Identifies the architecture's counter. An emulated program would read another kind than its recorder.
constexpr uint32_t counter_kind = 1;
/// About a millisecond, to within a factor of ten.
constexpr uint64_t millisecond_ticks = uint64_t{1} << 22;

inline uint64_t read_counter() { return __builtin_ia32_rdtsc(); }
/// Keeps the CPU from reading the counter ahead of earlier instructions.
inline void counter_fence() { __asm__ __volatile__("lfence" ::: "memory"); }

#elif defined(__aarch64__)

constexpr char counter_clocksource[] = "arch_sys_counter";
constexpr uint32_t counter_kind = 2;
constexpr uint64_t millisecond_ticks = uint64_t{1} << 18;  // It runs at 24 MHz to 1 GHz.

inline uint64_t read_counter() {
  uint64_t ticks;
  __asm__ __volatile__("mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
}
inline void counter_fence() { __asm__ __volatile__("isb" ::: "memory"); }

#endif

constexpr char time_namespace_file[] = "/proc/self/timens_offsets";

/// What a time namespace adds to CLOCK_MONOTONIC, from the text of that file.
inline int64_t parse_monotonic_offset_ns(const char* text) {
  const char* const line = std::strstr(text, "monotonic");
  if (line == nullptr) return 0;
  char* rest = nullptr;
  const int64_t seconds = std::strtoll(line + std::strlen("monotonic"), &rest, 10);
  return seconds * 1'000'000'000 + std::strtoll(rest, nullptr, 10);
}

}  // namespace weft::wire
