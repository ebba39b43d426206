// Signals land anywhere, faster than a traced handler returns, and neither change the result nor stop
// progress.
#include <sys/time.h>

#include "check.h"

extern char __executable_start[], etext[];
static volatile long ticks, is_watching;
long global;

KEPT static void on_tick(int signal, siginfo_t* info, void* context) {
  const char* const ip = (char*)((ucontext_t*)context)->uc_mcontext.gregs[REG_RIP];
  CHECK(!is_watching || (ip >= __executable_start && ip < etext));
  ++ticks;
}

unsigned long mix(unsigned long value, long round);
FUNCTION(mix,
         "test $-32, %esi; jnz 3f; pushf; popf;"
         "3: mov %rdi, %r11; rol $7, %r11; lea 3(%rdi), %rcx; lea 5(%rdi), %r10; mov %rdi, %rsi;"
         "add %rdi, global(%rip); call 1f; lea 1f(%rip), %rax; call *%rax;"
         "test $4, %r11b; jz 2f; xor %rcx, %r11; 2: lea (%r11, %r10), %rax; add %rsi, %rax; 1: ret");

KEPT static unsigned long work(long rounds) {
  unsigned long value = 1;
  is_watching = 1;
  for (long round = 0; round < rounds; ++round) value = mix(value + round, round);
  is_watching = 0;
  return value + global;
}

KEPT unsigned long traced(long rounds) { return work(rounds); }

int main(int count, char** arguments) {
  const long rounds = count > 1 ? atol(arguments[1]) : 40;
  const unsigned long expected = work(rounds);
  global = 0;
  handle(SIGALRM, on_tick, SA_RESTART);
  const struct itimerval period = {{0, 100}, {0, 100}};
  setitimer(ITIMER_REAL, &period, NULL);
  CHECK(traced(rounds) == expected);
}
