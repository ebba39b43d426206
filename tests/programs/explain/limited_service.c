// limited_service SCENE [ARGUMENT...]: one request that meets a limit of its machine or its cgroup.
// Before the request, it moves itself into the cgroup that $CGROUP names, if any.

#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include <weft/trace.h>

#define PLACE __attribute__((noinline))
// Keeps a call from becoming a jump, which would take the caller off the stack.
#define KEEP_FRAME() atomic_signal_fence(memory_order_seq_cst)

static const char* scene;
static atomic_bool is_done, is_held;
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;

static void check(int is_fine, const char* what) {
  if (is_fine) return;
  perror(what);
  _exit(1);
}

static void enter(const char* cgroup, const char* file, pid_t id) {
  char path[4096];
  snprintf(path, sizeof path, "%s/%s", cgroup, file);
  const int descriptor = open(path, O_WRONLY);
  check(descriptor >= 0 && dprintf(descriptor, "%d", id) > 0, path);
  close(descriptor);
}

static void pin(int cpu) {
  cpu_set_t set;
  CPU_ZERO(&set);
  CPU_SET(cpu, &set);
  check(sched_setaffinity(0, sizeof set, &set) == 0, "sched_setaffinity");
}

static long clock_us(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

PLACE void compute(long ms) {
  for (const long end = clock_us(CLOCK_THREAD_CPUTIME_ID) + ms * 1000;
       clock_us(CLOCK_THREAD_CPUTIME_ID) < end;) {
    for (volatile int turn = 0; turn < 50000; ++turn) continue;
  }
}

static pthread_t start(void* (*body)(void*), void* argument) {
  pthread_t thread;
  check(pthread_create(&thread, NULL, body, argument) == 0, "pthread_create");
  return thread;
}

static void* compute_until_done(void* unused) {
  while (!is_done) compute(1);
  return unused;
}

/// Adds the cgroup's cpu.stat to a file of that name here.
static void copy_statistics(void) {
  if (getenv("CGROUP") == NULL) return;
  char text[4096];
  snprintf(text, sizeof text, "%s/cpu.stat", getenv("CGROUP"));
  const int from = open(text, O_RDONLY), to = open("cpu.stat", O_WRONLY | O_CREAT | O_APPEND, 0600);
  const ssize_t size = read(from, text, sizeof text);
  check(size > 0 && write(to, text, size) == size, "cpu.stat");
  close(from);
  close(to);
}

static void serve_by_computing(long ms) {
  WEFT_SPAN(svc, request, (scene, scene));
  copy_statistics();
  compute(ms);
  copy_statistics();
}

/// It hardly runs, but other threads use up the quota.
static void serve_by_napping(void) {
  WEFT_SPAN(svc, request, (scene, scene));
  for (int turn = 0; turn < 4; ++turn) usleep(40000);
}

/// Only this thread is in the cgroup.
static void* hold_lock(void* cgroup) {
  enter(cgroup, "tasks", gettid());
  pthread_mutex_lock(&table_lock);
  is_held = 1;
  compute(35);
  pthread_mutex_unlock(&table_lock);
  return NULL;
}

static void serve_behind_holder(char* cgroup) {
  start(hold_lock, cgroup);
  while (!is_held) usleep(200);
  WEFT_SPAN(svc, request, (scene, scene));
  pthread_mutex_lock(&table_lock);
}

/// The file is a hole, so its pages cost no disk, only the cgroup's memory.
PLACE void scan_file(int file, long size) {
  static char buffer[1 << 16];
  for (long offset = 0; offset < size; offset += sizeof buffer)
    check(pread(file, buffer, sizeof buffer, offset) > 0, "pread");
}

static void serve_by_scanning(long size) {
  const int file = open("hole", O_RDWR | O_CREAT, 0600);
  check(file >= 0 && unlink("hole") == 0 && ftruncate(file, size) == 0, "hole");
  posix_fadvise(file, 0, 0, POSIX_FADV_RANDOM);
  WEFT_SPAN(svc, request, (scene, scene));
  scan_file(file, size);
}

PLACE void fill_memory(long size) {
  char* const memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const long end = clock_us(CLOCK_MONOTONIC) + 1000000;
  for (long offset = 0; offset < size && clock_us(CLOCK_MONOTONIC) < end; offset += 4096) memory[offset] = 1;
  munmap(memory, size);
  KEEP_FRAME();
}

static void serve_by_filling(long size) {
  WEFT_SPAN(svc, request, (scene, scene));
  fill_memory(size);
}

/// A socket on the loopback device that is connected to itself. A long filter makes each packet's delivery
/// slow, and then drops it.
static int open_slow_socket(void) {
  static struct sock_filter steps[2000];
  enum { STEP_COUNT = sizeof steps / sizeof *steps };
  for (int index = 0; index < STEP_COUNT; ++index)
    steps[index] = (struct sock_filter)BPF_STMT(BPF_ALU | BPF_MUL | BPF_K, 2654435761U);
  steps[0] = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_LEN, 0);
  steps[STEP_COUNT - 1] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, 0);
  const struct sock_fprog filter = {STEP_COUNT, steps};
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  const int own = socket(AF_INET, SOCK_DGRAM, 0);
  check(bind(own, (struct sockaddr*)&address, size) == 0 &&
            getsockname(own, (struct sockaddr*)&address, &size) == 0 &&
            connect(own, (struct sockaddr*)&address, size) == 0 &&
            setsockopt(own, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter) == 0,
        "socket");
  return own;
}

PLACE void send_packets(int socket, long ms) {
  for (const long end = clock_us(CLOCK_THREAD_CPUTIME_ID) + ms * 1000;
       clock_us(CLOCK_THREAD_CPUTIME_ID) < end;) {
    for (int turn = 0; turn < 100; ++turn) send(socket, "x", 1, 0);
  }
}

static void* send_until_done(void* cpu) {
  pin(atoi(cpu));
  for (const int socket = open_slow_socket(); !is_done;) send_packets(socket, 1);
  return NULL;
}

static void serve_by_sending(void) {
  const int socket = open_slow_socket();
  WEFT_SPAN(svc, request, (scene, scene));
  send_packets(socket, 150);
}

int main(int count, char** arguments) {
  check(count > 1, "usage");
  scene = arguments[1];
  const long number = count > 2 ? atol(arguments[2]) : 0;
  if (getenv("WAITS_FOR_ORDER") != NULL) getchar();
  const char* const cgroup = getenv("CGROUP");
  if (cgroup != NULL) enter(cgroup, "cgroup.procs", getpid());
  if (strcmp(scene, "compute") == 0) serve_by_computing(number);
  if (strcmp(scene, "threads") == 0 || strcmp(scene, "nap") == 0) {
    for (int index = 0; index < 2; ++index) start(compute_until_done, NULL);
    scene[0] == 'n' ? serve_by_napping() : serve_by_computing(number);
  }
  if (strcmp(scene, "holder") == 0) serve_behind_holder(arguments[2]);
  if (strcmp(scene, "scan") == 0) serve_by_scanning(number << 20);
  if (strcmp(scene, "fill") == 0) serve_by_filling(number << 20);
  if (strcmp(scene, "send") == 0) serve_by_sending();
  if (strcmp(scene, "interrupted") == 0) {
    start(send_until_done, arguments[3]);
    pin((int)number);
    serve_by_computing(250);
  }
  is_done = 1;
}
