// bench_syscall COUNT: calls getppid that often, and prints the nanoseconds that one call took.

#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static double now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(int argc, char** argv) {
  const long count = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
  if (count <= 0) return 2;
  const double start_ns = now_ns();
  for (long call = 0; call < count; ++call) syscall(SYS_getppid);
  printf("%.1f\n", (now_ns() - start_ns) / (double)count);
  return 0;
}
