/* Prints the nanoseconds of a tracepoint that goes to user_events, then of the same event written by hand
 * with fstat and writev. It needs a kernel with user_events, and turns both events on in an instance of its
 * own. */
#define _GNU_SOURCE /* NOLINT(clang-diagnostic-reserved-identifier) */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include <weft/trace.h>

#define INSTANCE "/sys/kernel/tracing/instances/bench_user_events"

enum { rounds = 40, events_per_round = 2000 };

static double now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void enable(const char* path) {
  const int file = open(path, O_WRONLY);
  if (write(file, "1", 1) != 1) abort();
  close(file);
}

int main(void) {
  static volatile uint32_t enabled;
  struct __attribute__((packed)) {
    uint32_t size;
    uint8_t bit, word_size;
    uint16_t flags;
    uint64_t word, definition;
    uint32_t index;
  } request = {sizeof request, 0, 4, 0, (uintptr_t)&enabled, (uintptr_t)"by_hand s32 index; s32 round", 0};
  const int file = open("/sys/kernel/tracing/user_events_data", O_RDWR);
  if (ioctl(file, _IOWR('*', 0, void*), &request) != 0 || mkdir(INSTANCE, 0700) != 0) abort();
  enable(INSTANCE "/events/user_events/by_hand/enable");
  enable(INSTANCE "/events/user_events/bench_integers/enable");

  double weft_ns = 1e18;
  double by_hand_ns = 1e18;
  for (int round = 0; round < rounds; ++round) {
    const double start_ns = now_ns();
    for (int index = 0; index < events_per_round; ++index)
      WEFT_EVENT(bench, integers, (index, index), (round, round));
    const double middle_ns = now_ns();
    for (int index = 0; index < events_per_round && enabled; ++index) {
      struct stat status;
      uint32_t write_index = request.index;
      const struct iovec parts[] = {{&write_index, 4}, {&index, 4}, {&round, 4}};
      if (fstat(file, &status) != 0 || writev(file, parts, 3) < 0) abort();
    }
    const double end_ns = now_ns();
    if (middle_ns - start_ns < weft_ns) weft_ns = middle_ns - start_ns;
    if (end_ns - middle_ns < by_hand_ns) by_hand_ns = end_ns - middle_ns;
  }
  printf("%f %f\n", weft_ns / (double)events_per_round, by_hand_ns / (double)events_per_round);
  return rmdir(INSTANCE);
}
