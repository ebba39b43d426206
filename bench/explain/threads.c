// bench_threads COUNT: starts that many threads, which wait for good. Then it starts and joins one more, and
// maps and touches a page, over and over until its input ends. Prints the longest such round, in nanoseconds.

#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static void* wait_for_good(void* unused) {
  pause();
  return unused;
}

static void* do_nothing(void* unused) { return unused; }

static long monotonic_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000L + now.tv_nsec;
}

int main(int count, char** arguments) {
  if (count != 2) return 2;
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 65536);
  pthread_t thread;
  for (long left = strtol(arguments[1], NULL, 10); left > 0; --left) {
    if (pthread_create(&thread, &small, wait_for_good, NULL) != 0) return 1;
  }
  puts("ready");
  fflush(stdout);
  long longest_ns = 0;
  for (long begin_ns = monotonic_ns(); poll(&(struct pollfd){0, POLLIN, 0}, 1, 0) == 0;) {
    if (pthread_create(&thread, &small, do_nothing, NULL) != 0 || pthread_join(thread, NULL) != 0) return 1;
    char* const page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *page = 1;
    munmap(page, 4096);
    usleep(200);
    const long end_ns = monotonic_ns();
    if (end_ns - begin_ns > longest_ns) longest_ns = end_ns - begin_ns;
    begin_ns = end_ns;
  }
  printf("%ld\n", longest_ns);
  return 0;
}
