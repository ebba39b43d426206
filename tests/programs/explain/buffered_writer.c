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
  /* The reader begins only once the full pipe has put this process to sleep in write(). */
  FILE* const file =
      popen("until grep -q '^1 ' /proc/$PPID/syscall; do sleep 0.01; done; sleep 0.02; cat >/dev/null", "w");
  write_report(file);
  return pclose(file);
}
