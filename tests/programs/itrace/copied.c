// An optimiser makes copies of apply() for the arguments that it is given.
#include <stdio.h>

static void greet(void) { puts("hello"); }
static void part(void) { puts("goodbye"); }

__attribute__((noinline)) static void apply(void (*work)(void), int rounds) {
  for (int round = 0; round < rounds; ++round) work();
}

int main(void) {
  apply(greet, 100);
  apply(part, 100);
}
