// A program that single-steps itself gets each of its traps.
#include "check.h"

static int traps;
void step_three(void);
FUNCTION(step_three, "pushf; pushf; orl $0x100, (%rsp); popf; nop; nop; popf; ret");

KEPT static void on_trap(int signal, siginfo_t* info, void* context) { ++traps; }
KEPT void traced(void) { step_three(); }

int main(void) {
  handle(SIGTRAP, on_trap, 0);
  traced();
  CHECK(traps == 3);
}
