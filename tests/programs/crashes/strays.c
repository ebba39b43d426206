// Crashes whose bad value was stored by innocent code, or that need more than a trail to be understood; the
// first argument picks one. A comment names each line that a test looks for.

#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define APART __attribute__((noinline))

typedef struct {
  long id, total, *count;
} entry;

volatile long sink, one = 1;
long* volatile* volatile kept;
long* volatile pointer;
entry table[4];

APART long* volatile* allocate(size_t size) {
  kept = malloc(size);  // malloc
  return kept;
}

APART void use(long* volatile* slots, long index) {
  sink = *slots[index];  // use
}

APART void litter(void) {
  volatile long words[32];
  for (int index = 0; index < 32; ++index) words[index] = 77;  // litter
}

void unset_block(void) {
  allocate(32)[3] = (long*)99;  // litter
  free((void*)kept);
  use(allocate(32), 3);
}

void fresh_block(void) { use(allocate(3200), 300); }

void zeroed_block(void) { use(kept = calloc(400, 8), 300); }

void grown_block(void) {
  allocate(32)[3] = (long*)99;
  use(kept = realloc((void*)kept, 64), 3);
}

void read_past_end(void) {
  long* volatile* const first = allocate(32);
  allocate(32)[0] = (long*)99;  // litter
  use(first, 6);
}

void far_past_end(void) { use(allocate(32), one << 28); }

void write_past_end(void) {
  long* volatile* const first = allocate(32);
  allocate(32)[0] = (long*)&sink;
  first[6] = (long*)99;  // write
  use(kept, 0);
}

void write_before_start(void) {
  allocate(32)[-1] = NULL;  // write
  free((void*)kept);
}

APART void forget_to_set(void) {
  long* volatile slots[16];
  use(slots, 8);
  sink = 0;
}

void unset_local(void) {
  litter();
  forget_to_set();
  sink = 0;
}

APART void leak_address(void) {
  long* volatile slots[16];
  slots[8] = (long*)&sink;
  kept = slots;
}

void read_after_return(void) {
  leak_address();
  litter();
  sink = *kept[8];  // use
}

APART void be_overwritten(void) {
  long* volatile slots[32];
  for (int index = 0; index < 32; ++index) slots[index] = (long*)&sink;
  kept[8] = (long*)99;  // write
  for (int index = 0; index < 32; ++index) sink = *slots[index];
}

void write_after_return(void) {
  leak_address();
  be_overwritten();
  sink = 0;
}

ucontext_t outer, inner;
void coroutine(void) {
  long* volatile slots[1];
  kept = slots;
  swapcontext(&inner, &outer);
}

void suspended_frame(void) {
  static char stack[1 << 16];
  getcontext(&inner);
  inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  makecontext(&inner, coroutine, 0);
  swapcontext(&outer, &inner);
  kept[0] = (long*)99;
  use(kept, 0);
}

void never_set(void) { sink = *pointer; }

volatile long slot;
void wild_index(void) {
  slot = -100000000 * one;  // index
  sink = table[slot].total;
}

void neighbours(void) {
  volatile long left = one, right = one, *volatile bad = (long*)8, last = one;  // write
  sink = left + right + last + *bad;
}

void counter_beside_array(void) {
  struct {
    int values[4];
    volatile int count;
  } local;
  for (local.count = 0; local.count < 4; ++local.count) local.values[local.count] = 1;
  sink = 8 / (local.count - 4);
}

void spoilt_jump(void) {
  static jmp_buf target;
  if (setjmp(target) == 0) memset(target, 1, 64 * one);  // write
  longjmp(target, 1);
}

void tagged(void) {
  pointer = (long*)((uintptr_t)&sink | (uintptr_t)one << 60);  // write
  sink = *pointer;
}

// A new page is mostly first touched by a store above the stack pointer, and not by a call.
APART long descend(long depth) {
  volatile char room[200];
  room[8] = 0;
  sink = depth < 0 ? 0 : descend(depth + 1);
  return sink;
}

void recursion(void) {
  sink = descend(0);  // recursion
}

void past_end_of_file(void) { sink = *(long*)mmap(NULL, 8, PROT_READ, MAP_SHARED, fileno(tmpfile()), 0); }

void misaligned(void) { __asm__ volatile("movaps %%xmm0, (%0)" : : "r"(allocate(64) + 1) : "memory"); }

volatile int length;
void checked_length(void) {
  char buffer[8];
  length = 30;  // length
  if (sink != 0) return;
  memset(buffer, 0, length);
  puts(buffer);
}

// Only the second of three children crashes. The parent stores the same value again, and frees the block.
void forked(void) {
  long* volatile* const slots = allocate(32);
  for (int child = 0; child < 3; ++child) {
    if (child == 1) slots[2] = (long*)8;  // write
    if (fork() == 0) {
      if (child == 1) use(slots, 2);
      _exit(0);
    }
    slots[2] = (long*)(8 * one);
  }
  free((void*)slots);
  while (wait(NULL) > 0) continue;
}

void forked_twice(void) {
  allocate(32)[2] = (long*)8;  // write
  if (fork() == 0 && fork() == 0) use(kept, 2);
  wait(NULL);
}

void freed_and_forked(void) {
  long* volatile* const slots = allocate(32);
  free((void*)slots);  // free
  if (fork() == 0) use(slots, 1);
  wait(NULL);
}

void failed_assertion(void) {
  length = -3;
  assert(length >= 0);  // assert
}

int main(int count, char** words) {
  if (count == 1) failed_assertion();
  ((void (*)(void))dlsym(RTLD_DEFAULT, words[1]))();
}
