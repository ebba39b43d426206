/* Waits deep in the C library's own functions, in a helper that is given its name at compile time. */

#include <stdio.h>
#include <unistd.h>

static __attribute__((noinline)) void HELPER(FILE* file) {
  for (int line = 0; line < 20000; ++line) fprintf(file, "line %d\n", line);
}

static __attribute__((noinline)) void write_report(FILE* file) {
  HELPER(file);
  __asm__ volatile("");
}

int main(void) {
  FILE* const file = popen("sleep 0.05; cat >/dev/null", "w");
  write_report(file);
  return pclose(file);
}
