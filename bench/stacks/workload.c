// bench_stacks (syscall | tracepoint | backtrace) COUNT [PER_SECOND]
//
// Does the work COUNT times on a stack of 25 frames, from _start on, and prints what each took.

#include <execinfo.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include <weft/trace.h>

static volatile long sink;
static char kind;
static long count;
static long period_ns;

static long now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

__attribute__((noinline)) static void work(void) {
  void* frames[128];
  const long start_ns = now_ns();
  for (long index = 0; index < count; ++index) {
    if (kind == 's') sink = syscall(SYS_getppid);
    if (kind == 't') WEFT_EVENT(bench, stack, (index, index));
    if (kind == 'b') sink = backtrace(frames, 128);
    while (period_ns != 0 && now_ns() < start_ns + (index + 1) * period_ns) {
    }
  }
  printf("{\"total_ns\": %ld, \"frames\": %d}\n", now_ns() - start_ns, backtrace(frames, 128));
}

// Each has an address and a frame of its own, as real callers do.
#define CALLER(number, callee)                                  \
  __attribute__((noinline)) static void caller_##number(void) { \
    volatile unsigned char locals[64 + 16 * (number)];          \
    locals[0] = 1;                                              \
    callee();                                                   \
    sink = locals[0];                                           \
  }
CALLER(1, work)
CALLER(2, caller_1)
CALLER(3, caller_2)
CALLER(4, caller_3)
CALLER(5, caller_4)
CALLER(6, caller_5)
CALLER(7, caller_6)
CALLER(8, caller_7)
CALLER(9, caller_8)
CALLER(10, caller_9)
CALLER(11, caller_10)
CALLER(12, caller_11)
CALLER(13, caller_12)
CALLER(14, caller_13)
CALLER(15, caller_14)
CALLER(16, caller_15)
CALLER(17, caller_16)
CALLER(18, caller_17)
CALLER(19, caller_18)
CALLER(20, caller_19)

int main(int word_count, char** words) {
  if (word_count < 3) return 2;
  kind = words[1][0];
  count = strtol(words[2], NULL, 10);
  if (word_count > 3) period_ns = 1000000000 / strtol(words[3], NULL, 10);
  caller_20();
  return 0;
}
