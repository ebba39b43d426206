// Several threads, with all signals blocked, are in the function at once while another allocates.
#include <pthread.h>

#include "check.h"

static pthread_barrier_t barrier;
static volatile int is_done;

KEPT void traced(long number) {
  pthread_barrier_wait(&barrier);
  char* const text = malloc(32);
  CHECK(text != NULL && snprintf(text, 32, "%ld", number) == 1 && text[0] == '0' + number);
  free(text);
}

static void* work(void* number) {
  traced((long)number);
  sigset_t mask;
  pthread_sigmask(SIG_SETMASK, NULL, &mask);
  CHECK(sigismember(&mask, SIGTRAP) && sigismember(&mask, SIGSEGV));
  return NULL;
}

static void* allocate(void* nothing) {
  while (!is_done) {
    void* volatile memory = malloc(200000);
    free(memory);
    usleep(500);
  }
  return nothing;
}

int main(void) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, NULL);
  pthread_barrier_init(&barrier, NULL, 3);
  pthread_t threads[4];
  for (long number = 0; number < 4; ++number)
    pthread_create(&threads[number], NULL, number < 3 ? work : allocate, (void*)number);
  for (int number = 0; number < 4; ++number) {
    is_done = number == 3;
    pthread_join(threads[number], NULL);
  }
}
