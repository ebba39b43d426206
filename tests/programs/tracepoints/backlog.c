/* backlog COUNT: after a line on stdin, four threads each emit COUNT events of several kinds, numbered in
 * order. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include <weft/trace.h>

enum { thread_count = 4 };

static const char letters[] = "abcdefghijklmnopqrstuvwxyz0123456789";

/* Keeps the threads abreast, however few CPUs they get. */
static pthread_barrier_t barrier;

static void* emit(void* argument) {
  const int count = *(const int*)argument;
  for (int sequence = 0; sequence < count; ++sequence) {
    const char* const text = letters + sequence % (int)sizeof letters;
    if (sequence % 2000 == 0) pthread_barrier_wait(&barrier);
    if (sequence % 50000 == 49999) {
      WEFT_EVENT(test, rare, (sequence, sequence));
    } else if (sequence % 64 < 16) {
      WEFT_EVENT(test, blob, (bytes, WEFT_BYTES(letters, 5)), (sequence, sequence));
    } else if (sequence % 3 == 0) {
      WEFT_EVENT(test, texts, (first, text), (sequence, sequence), (second, text), (low, (uint8_t)sequence));
    } else {
      WEFT_EVENT(test, plain, (sequence, sequence));
    }
  }
  return NULL;
}

int main(int argument_count, char** arguments) {
  if (argument_count != 2) return 2;
  int count = atoi(arguments[1]);
  WEFT_EVENT(setup, ready);
  puts("ready");
  fflush(stdout);
  getchar();
  pthread_barrier_init(&barrier, NULL, thread_count);
  pthread_t threads[thread_count];
  for (int index = 0; index < thread_count; ++index) {
    if (pthread_create(&threads[index], NULL, emit, &count) != 0) return 1;
  }
  for (int index = 0; index < thread_count; ++index) pthread_join(threads[index], NULL);
  puts("done");
  return 0;
}
