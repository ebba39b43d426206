// Handlers nest, run on a stack in the caller's frame and interrupt system calls; the mask is the program's
// own.
#include <errno.h>

#include "check.h"

static volatile int inner_count, outer_count, trap_count;
static int ends[2];

KEPT static void inner(int signal, siginfo_t* info, void* context) { ++inner_count; }
KEPT static void on_trap(int signal, siginfo_t* info, void* context) { ++trap_count; }
KEPT static void on_alarm(int signal, siginfo_t* info, void* context) { CHECK(write(ends[1], "x", 1) == 1); }
KEPT static void outer(int signal, siginfo_t* info, void* context) {
  raise(SIGUSR2);
  ++outer_count;
}

KEPT void traced(void) {
  raise(SIGUSR1);
  raise(SIGWINCH);
  CHECK(outer_count == 1 && inner_count == 1);

  sigset_t all, seen, none;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &none);
  raise(SIGTRAP);
  raise(SIGUSR2);
  sigprocmask(SIG_SETMASK, NULL, &seen);
  CHECK(sigismember(&seen, SIGTRAP) && sigismember(&seen, SIGSEGV) && trap_count == 0);
  CHECK(sigsuspend(&none) == -1 && errno == EINTR);
  sigprocmask(SIG_SETMASK, &none, NULL);
  CHECK(inner_count == 2 && trap_count == 1);
}

KEPT void interrupted(void) {
  char byte = 0;
  handle(SIGALRM, on_alarm, SA_RESTART);
  ualarm(20000, 0);
  CHECK(read(ends[0], &byte, 1) == 1 && byte == 'x');
}

int main(void) {
  char room[65536];
  const stack_t stack = {.ss_sp = room, .ss_size = sizeof room};
  CHECK(sigaltstack(&stack, NULL) == 0 && pipe(ends) == 0);
  handle(SIGUSR1, outer, SA_ONSTACK);
  handle(SIGUSR2, inner, 0);
  handle(SIGTRAP, on_trap, 0);
  traced();
  interrupted();
}
