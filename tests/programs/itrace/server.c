// A threaded server on its standard input: each line is a number of rounds to work for, and gets their sum
// back.
#include <pthread.h>
#include <sys/epoll.h>

#include "../hazards/check.h"

static volatile int is_done, expects_stop;

KEPT long add(long sum, long round) { return sum + round; }

KEPT long serve(long rounds) {
  long sum = 0;
  for (long round = 0; round < rounds; ++round) sum = add(sum, round);
  return sum;
}

/// Lasts until the next line comes.
KEPT void spin(void) {
  puts("spinning");
  fflush(stdout);
  for (long rounds = 0; !is_done; rounds = (rounds + 1) % 50)
    CHECK(serve(rounds) == rounds * (rounds - 1) / 2);
}

static void* run_spin(void* nothing) {
  spin();
  return nothing;
}

/// epoll_wait fails with EINTR when a tracer stops its thread, unless the tracer sees to it. It does so
/// after a SIGSTOP too, with or without a tracer.
static void* idle(void* nothing) {
  struct epoll_event event;
  CHECK(epoll_wait(epoll_create1(0), &event, 1, -1) == 0 || expects_stop);
  return nothing;
}

int main(void) {
  pthread_t idler, spinner;
  pthread_create(&idler, NULL, idle, NULL);
  setvbuf(stdout, NULL, _IOLBF, 0);
  puts("ready");
  for (char line[32]; fgets(line, sizeof line, stdin) != NULL;) {
    if (strcmp(line, "spin\n") == 0) {
      is_done = 0;
      pthread_create(&spinner, NULL, run_spin, NULL);
    } else if (strcmp(line, "expect a stop\n") == 0) {
      expects_stop = 1;
      puts("expected");
    } else if (strcmp(line, "halt\n") == 0) {
      is_done = 1;
      pthread_join(spinner, NULL);
      puts("halted");
    } else {
      printf("%ld\n", serve(atol(line)));
    }
  }
}
