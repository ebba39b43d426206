// longjmp within the function, out of it, and out of a signal handler; backtrace() sees the original callers.
#include <execinfo.h>
#include <setjmp.h>

#include "check.h"

static sigjmp_buf inside, outside;
static void* frames[2][8];

KEPT static void leap(sigjmp_buf to, int depth) {
  if (depth == 0) siglongjmp(to, 1);
  leap(to, depth - 1);
  BARRIER();
}
KEPT static void on_signal(int signal, siginfo_t* info, void* context) { leap(outside, 0); }
KEPT static void landed(void) { BARRIER(); }

KEPT void traced(int round) {
  if (sigsetjmp(inside, 0) == 0) leap(inside, 3);
  landed();
  if (round == 0) leap(outside, 2);
  if (round == 1) raise(SIGUSR1);
}

// How gcc's unwinder ends where it is built without control-flow protection.
void catcher(void);
FUNCTION(catcher,
         "lea 1f(%rip), %rax; push %rax; mov %rsp, %rcx; push %rax; push %rax; call thrower; 1: ret");
FUNCTION(thrower, "mov %rcx, %rsp; ret");

KEPT void unwinding(void** into) { CHECK(backtrace(into, 3) == 3); }

int main(void) {
  static char room[65536];
  const stack_t stack = {.ss_sp = room, .ss_size = sizeof room};
  CHECK(sigaltstack(&stack, NULL) == 0);
  handle(SIGUSR1, on_signal, SA_ONSTACK);
  for (volatile int round = 0; round < 3; ++round) {
    if (sigsetjmp(outside, 1) == 0) traced(round);
  }
  catcher();
  for (volatile int round = 0; round < 2; ++round) unwinding(frames[round]);
  CHECK(memcmp(frames[0], frames[1], sizeof frames[0]) == 0);
}
