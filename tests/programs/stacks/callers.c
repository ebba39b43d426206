// With callees.c: a stack through two units, each with an inlined function.

#include <unistd.h>

void leaf(int count, const char* word);
volatile int sink;

static inline __attribute__((always_inline)) void folded(int count) {
  for (int round = 0; round < count; ++round) {
    if (__builtin_expect(sink < 0, 0)) _exit(1);
    leaf(count + 6, "seven");
  }
  ++sink;
}

static __attribute__((noinline)) void outer(int count) {
  folded(count);
  ++sink;
}

int main(int count, char** words) {
  outer(count);
  return words == 0;
}
