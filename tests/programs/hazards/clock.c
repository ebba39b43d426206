// The vDSO, and a first call through the PLT.
#include <sched.h>
#include <time.h>

#include "check.h"

KEPT void traced(void) {
  struct timespec first, second;
  CHECK(clock_gettime(CLOCK_MONOTONIC, &first) == 0 && clock_gettime(CLOCK_MONOTONIC, &second) == 0);
  CHECK((second.tv_sec - first.tv_sec) * 1000000000 + second.tv_nsec >= first.tv_nsec);
  CHECK(sched_getcpu() >= 0);
}

int main(void) { traced(); }
