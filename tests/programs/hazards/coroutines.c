// One coroutine's stack lies in the caller's frame, above the traced function's, and another's in static
// memory.
#include "check.h"

static ucontext_t scheduler, contexts[2];
static char static_stack[65536];
static int total;

KEPT static void yield(int number) { CHECK(swapcontext(&contexts[number], &scheduler) == 0); }
KEPT static void add(int amount) { total += amount; }
KEPT static void body(int number) {
  for (int round = 0; round < 3; ++round) {
    add(getpid() > 0 ? number + 1 : 0);
    yield(number);
  }
}
KEPT static void finished(void) { CHECK(total == 9); }

KEPT void traced(void) {
  for (int turn = 0; turn < 8; ++turn) CHECK(swapcontext(&scheduler, &contexts[turn % 2]) == 0);
  finished();
}

int main(void) {
  char local_stack[65536];
  for (int number = 0; number < 2; ++number) {
    getcontext(&contexts[number]);
    contexts[number].uc_stack =
        (stack_t){.ss_sp = number == 0 ? local_stack : static_stack, .ss_size = 65536};
    contexts[number].uc_link = &scheduler;
    makecontext(&contexts[number], (void (*)(void))body, 1, number);
  }
  traced();
}
