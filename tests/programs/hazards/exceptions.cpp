// An exception that is caught inside the function, and one that leaves it. Destructors run on the way.
#include "check.h"

static int destroyed;

struct Guard {
  ~Guard() { ++destroyed; }
};

KEPT void thrower() {
  const Guard guard;
  throw 7;
}
KEPT void landed() { BARRIER(); }

extern "C" KEPT void traced(bool catches) {
  if (!catches) thrower();
  try {
    thrower();
  } catch (int) {
    landed();
  }
}

int main() {
  // The first exception sets the unwinder up, which would take long to step through.
  for (int round = 0; round < 3; ++round) {
    try {
      round == 0 ? thrower() : traced(round == 1);
      CHECK(round == 1);
    } catch (int value) {
      CHECK(value == 7);
    }
  }
  CHECK(destroyed == 3);
}
