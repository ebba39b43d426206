// A per-CPU counter in a restartable sequence loses no increment, with other threads at it too.
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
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

/// The same, with a descriptor that no instruction names.
long try_through(struct rseq* area, long* counter, int cpu, const struct rseq_cs* descriptor);
extern const char sequence_start[], sequence_end[], sequence_abort[];
FUNCTION(
    try_through,
    "mov %rcx, 8(%rdi);"
    "sequence_start: cmp %edx, 4(%rdi); jne 5f; mov (%rsi), %rax; pause; pause; inc %rax; mov %rax, (%rsi);"
    "sequence_end: ret; .long 0x53053053; sequence_abort: xor %eax, %eax; ret; 5: xor %eax, %eax; ret;");

static void increment(void) {
  const struct rseq_cs descriptor = {
      .start_ip = (uintptr_t)sequence_start,
      .post_commit_offset = (uintptr_t)sequence_end - (uintptr_t)sequence_start,
      .abort_ip = (uintptr_t)sequence_abort};
  struct rseq* const area = (struct rseq*)((char*)__builtin_thread_pointer() + __rseq_offset);
  for (int step = 0; step < 2;) {
    const int cpu = (int)*(volatile uint32_t*)&area->cpu_id_start;
    step += 0 != (step == 0 ? try_increment(area, &counters[cpu], cpu)
                            : try_through(area, &counters[cpu], cpu, &descriptor));
  }
  *(volatile uint64_t*)&area->rseq_cs = 0;
}

KEPT void traced(void) {
  for (int round = 0; round < 20; ++round) increment();
}

static void* compete(void* count) {
  for (; !is_done; *(long*)count += 2) {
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
  CHECK(expected == -40);
}
