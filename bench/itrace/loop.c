// An unoptimised loop that calls a small function: 18 instructions a round, with gcc.

#include <stdio.h>
#include <stdlib.h>

static long step(long value) { return value * 3 + 1; }

long work(long rounds) {
  long sum = 0;
  for (long round = 0; round < rounds; ++round) sum += step(round);
  return sum;
}

int main(int count, char** arguments) { printf("%ld\n", work(count > 1 ? atol(arguments[1]) : 0)); }
