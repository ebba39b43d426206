// Built as a 32-bit program: a system call through the vDSO, and a signal.
#include "../hazards/check.h"

static volatile int count;

KEPT static void on_signal(int signal, siginfo_t* info, void* context) { ++count; }
KEPT void traced(void) { raise(SIGUSR1); }

int main(void) {
  handle(SIGUSR1, on_signal, 0);
  traced();
  CHECK(count == 1);
}
