// Handles signals on an alternate stack. The handler calls lseek(-1), and then does as the argument says:
//   stays    waits for the end of the input.
//   returns  returns, and the program then waits for the same from other functions.
//   sleeps   sleeps.

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static volatile int sink;
static const char* how;
static char other_stack[65536];

static __attribute__((noinline)) void await_end(void) {
  while (getchar() != EOF) ++sink;
}

static void handler(int number) {
  sink = (int)lseek(-1, number, SEEK_SET);
  if (strcmp(how, "stays") == 0) await_end();
  if (strcmp(how, "sleeps") == 0) usleep(100000);
  ++sink;
}

__attribute__((noinline)) void victim(void) {
  raise(SIGUSR1);
  ++sink;
}

int main(int count, char** words) {
  if (count != 2) return 2;
  how = words[1];
  sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof other_stack}, 0);
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, 0);
  victim();
  await_end();
  return 0;
}
