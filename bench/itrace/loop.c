// An unoptimised loop that calls a small function: 18 instructions a round, with gcc. With a second argument,
// it then crashes through a pointer that it stored before the loop.

#include <stdio.h>
#include <stdlib.h>

static long step(long value) { return value * 3 + 1; }

long work(long rounds) {
  long sum = 0;
  for (long round = 0; round < rounds; ++round) sum += step(round);
  return sum;
}

int main(int count, char** arguments) {
  const volatile int* pointer;
  pointer = count > 2 ? (const int*)16 : &count;
  printf("%ld\n", work(count > 1 ? atol(arguments[1]) : 0));
  return *pointer == 0;
}
