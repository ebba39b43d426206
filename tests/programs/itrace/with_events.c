// Tracepoints and a system call between functions that mark their places.
#include <weft/trace.h>

#include "../hazards/check.h"

KEPT void first(void) { BARRIER(); }
KEPT void second(void) { BARRIER(); }
KEPT void third(void) { BARRIER(); }

KEPT void traced(void) {
  for (int round = 0; round < 2; ++round) {
    first();
    WEFT_EVENT(test, inside, (round, round));
    second();
    CHECK(getppid() > 0);
    third();
  }
}

int main(int count, char** arguments) {
  if (count > 1) CHECK(puts("ready") >= 0 && fflush(stdout) == 0 && getchar() == EOF);
  WEFT_EVENT(test, before, (round, 0));
  traced();
  WEFT_EVENT(test, after, (round, 0));
  return 0;
}
