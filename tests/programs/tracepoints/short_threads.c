/* short_threads KEYS ROUNDS [PLUGIN]: makes so many pthread keys, then starts threads that end right after
 * their one event. Given a plug-in, the event is the plug-in's, and each round unloads it as they end. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include <weft/trace.h>

enum { thread_count = 4 };

static void own_enter(int round) { WEFT_EVENT(test, shared, (round, round)); }

static void (*enter)(int) = own_enter;
static pthread_barrier_t have_emitted;

/* The calls of getppid set the event apart in what strace shows. */
static void* emit_once(void* unused) {
  getppid();
  enter(gettid());
  getppid();
  pthread_barrier_wait(&have_emitted);
  return unused;
}

int main(int count, char** arguments) {
  pthread_key_t key;
  for (int index = 0; index < atoi(arguments[1]); ++index) pthread_key_create(&key, NULL);
  pthread_barrier_init(&have_emitted, NULL, thread_count + 1);
  for (int round = 0; round < atoi(arguments[2]); ++round) {
    void* const plugin = count > 3 ? dlopen(arguments[3], RTLD_NOW) : NULL;
    if (count > 3) *(void**)&enter = dlsym(plugin, "enter");
    pthread_t threads[thread_count];
    for (int index = 0; index < thread_count; ++index) pthread_create(&threads[index], NULL, emit_once, NULL);
    pthread_barrier_wait(&have_emitted);
    const int unloads_first = round % 2;
    if (plugin != NULL && unloads_first) dlclose(plugin);
    for (int index = 0; index < thread_count; ++index) pthread_join(threads[index], NULL);
    if (plugin != NULL && !unloads_first) dlclose(plugin);
  }
  return 0;
}
