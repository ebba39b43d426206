// Threads spin on a flag that the main thread sets, so the tracer must get round to that thread too.
#include <pthread.h>

#include "check.h"

static volatile int started, is_done;

KEPT void* traced(void* nothing) {
  __sync_fetch_and_add(&started, 1);
  while (!is_done) continue;
  return nothing;
}

int main(void) {
  pthread_t threads[3];
  for (int index = 0; index < 3; ++index) pthread_create(&threads[index], NULL, traced, NULL);
  while (started != 3) usleep(1000);
  is_done = 1;
  for (int index = 0; index < 3; ++index) pthread_join(threads[index], NULL);
}
