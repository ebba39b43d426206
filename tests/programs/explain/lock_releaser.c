/* One thread waits for a lock that another releases, with -DTAIL_CALL as the last thing it does. */
#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t is_held;

__attribute__((noinline)) void wait_for_lock(void) {
  pthread_mutex_lock(&lock);
  pthread_mutex_unlock(&lock);
  __asm__ volatile("");
}

static void* hold_lock(void* result) {
  pthread_mutex_lock(&lock);
  pthread_barrier_wait(&is_held);
  usleep(200000);
#ifdef TAIL_CALL
  return ((void* (*)(void*))(void (*)(void))pthread_mutex_unlock)(&lock);
#endif
  pthread_mutex_unlock(&lock);
  return result;
}

int main(void) {
  pthread_t holder;
  pthread_barrier_init(&is_held, NULL, 2);
  pthread_create(&holder, NULL, hold_lock, NULL);
  pthread_barrier_wait(&is_held);
  wait_for_lock();
  return pthread_join(holder, NULL);
}
