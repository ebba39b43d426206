// A per-CPU counter in a restartable sequence loses no increment, with other threads at it too.
#include <pthread.h>
#include <sched.h>
#include <sys/rseq.h>

#include "check.h"

static long counters[4096];
static volatile int is_done;

/// Returns 0 if it was aborted, or the thread is no longer on `cpu`.
long try_increment(struct rseq* area, long* counter, int cpu);
FUNCTION(try_increment,
         "lea 3f(%rip), %rax; mov %rax, 8(%rdi);"
         "1: cmp %edx, 4(%rdi); jne 5f; mov (%rsi), %rax; pause; pause; inc %rax; mov %rax, (%rsi);"
         "2: ret; .long 0x53053053; 4: xor %eax, %eax; ret; 5: xor %eax, %eax; ret;"
         ".pushsection __rseq_cs, \"aw\"; .balign 32; 3: .long 0, 0; .quad 1b, 2b - 1b, 4b; .popsection");

static void increment(void) {
  struct rseq* const area = (struct rseq*)((char*)__builtin_thread_pointer() + __rseq_offset);
  for (;;) {
    const int cpu = (int)*(volatile uint32_t*)&area->cpu_id_start;
    if (try_increment(area, &counters[cpu], cpu) != 0) return;
  }
}

KEPT void traced(void) {
  for (int round = 0; round < 20; ++round) increment();
}

static void* compete(void* count) {
  for (; !is_done; ++*(long*)count) {
    increment();
    if (*(long*)count % 64 == 0) sched_yield();
  }
  return NULL;
}

int main(void) {
  if (__rseq_size == 0) return 77;
  long expected = 0;
  pthread_t other;
  pthread_create(&other, NULL, compete, &expected);
  traced();
  is_done = 1;
  pthread_join(other, NULL);
  for (int cpu = 0; cpu < 4096; ++cpu) expected -= counters[cpu];
  CHECK(expected == -20);
}
