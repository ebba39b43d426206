// Makes system calls that tests can recognise: lseek on a descriptor that is not open, with a chosen offset.

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { marker_descriptor = 777 };

static long next_number;

static void mark(long count) {
  for (; count > 0; --count) lseek(marker_descriptor, next_number++, SEEK_SET);
}

// The offset says who the caller is, and `whence` which name it expects to have.
static void introduce(int name_number) {
  lseek(marker_descriptor, (off_t)getpid() << 32 | gettid(), name_number);
}

static void* live_briefly(void* number) {
  introduce(0);
  char name[16];
  snprintf(name, sizeof name, "short-%d", (int)(intptr_t)number);
  pthread_setname_np(pthread_self(), name);
  introduce((int)(intptr_t)number);
  return NULL;
}

static void run_threads(long count) {
  for (intptr_t number = 1; number <= count; ++number) {
    pthread_t thread;
    if (number % 10 != 0) {
      pthread_create(&thread, NULL, live_briefly, (void*)number);
      pthread_join(thread, NULL);
    } else if (fork() == 0) {
      pthread_create(&thread, NULL, live_briefly, (void*)number);
      pthread_join(thread, NULL);
      _exit(0);
    }
  }
  while (wait(NULL) > 0) continue;
}

static void* mark_for_a_while(void* unused) {
  for (int round = 0; round < 10; ++round, usleep(8000))
    lseek(marker_descriptor, (off_t)gettid() << 32 | round, SEEK_SET);
  return unused;
}

static void overlap_threads(long count) {
  for (pthread_t thread; count > 0; --count, usleep(2000)) {
    if (pthread_create(&thread, NULL, mark_for_a_while, NULL) == 0) pthread_detach(thread);
  }
}

static void* await_signal(void* unused) {
  pause();
  return unused;
}

static void* replace_process(void* path) {
  execl(path, path, "introduce", "0", (char*)NULL);
  return NULL;
}

// Registers the event late, and writes once somebody listens.
static void write_user_events(long count) {
  static volatile uint32_t enabled;
  struct __attribute__((packed)) {
    uint32_t size;
    uint8_t enable_bit, enable_size;
    uint16_t flags;
    uint64_t enable_address, description;
    uint32_t write_index;
  } request = {
      sizeof request, 0, sizeof enabled, 0, (uintptr_t)&enabled, (uintptr_t)"weft_late u32 number", 0};
  usleep(100000);
  const int file = open("/sys/kernel/tracing/user_events_data", O_RDWR);
  if (ioctl(file, _IOWR('*', 0, void*), &request) != 0) exit(1);
  for (int waited_ms = 0; enabled == 0 && waited_ms < 10000; ++waited_ms) usleep(1000);
  // The kernel sets the bit a moment before it keeps events, under a lock that unregistering has to wait for.
  const uint64_t undoing[2] = {sizeof undoing, (uintptr_t)&enabled};
  if (ioctl(file, _IOW('*', 2, void*), undoing) != 0) exit(1);
  for (uint32_t number = 0; number < count; ++number) {
    const uint32_t words[] = {request.write_index, number};
    if (write(file, words, sizeof words) < 0) exit(1);
  }
}

// The arguments are pairs of a step and its number.
int main(int argc, char** argv) {
  for (int index = 1; index + 1 < argc; index += 2) {
    const char* const step = argv[index];
    const long number = strtol(argv[index + 1], NULL, 10);
    pthread_t thread;
    if (strcmp(step, "mark") == 0) mark(number);
    if (strcmp(step, "sleep") == 0) usleep((useconds_t)number * 1000);
    if (strcmp(step, "threads") == 0) run_threads(number);
    if (strcmp(step, "overlap") == 0) overlap_threads(number);
    if (strcmp(step, "idle-thread") == 0) pthread_create(&thread, NULL, await_signal, NULL);
    if (strcmp(step, "introduce") == 0) introduce((int)number);
    if (strcmp(step, "signal-recorder") == 0) kill(getppid(), (int)number);
    if (strcmp(step, "user-events") == 0) write_user_events(number);
    if (strcmp(step, "exec-in-thread") == 0) {
      pthread_create(&thread, NULL, replace_process, argv[0]);
      pthread_join(thread, NULL);
    }
  }
  return 0;
}
