// waiting_service SCENE [ARGUMENT]: waits in the ways that the BPF source treats specially.
//
//   chatter ROUNDS   one span of many short waits for a partner thread, in two functions of equal frames
//   threads COUNT    that many threads wait for good; it serves one slow request for each line of its input
//   objects FOLDER   a span each for a FIFO's open and read, a file lock, and three kinds of socket
//   mapped FILE      reads that file from the disk through a mapping, and then copies it from there to
//   another secret           waits with a secret on its stack, and sends it over a socket made_code runs code
//   that mprotect has made executable, and sleeps in it

#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <weft/trace.h>

// The barrier keeps a call from becoming a jump, which would take the caller off the stack.
#define PLACE(name, ...)                      \
  __attribute__((noinline)) void name(void) { \
    __VA_ARGS__;                              \
    __asm__ volatile("" : : "r"(#name));      \
  }

enum { PAUSE_US = 20000 };

static int there[2], back[2];
static int own_end, other_end;
static char byte;

static void check(int is_fine, const char* what) {
  if (is_fine) return;
  perror(what);
  exit(1);
}

static pthread_t start(void* (*work)(void*), void* argument) {
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 65536);
  pthread_t thread;
  check(pthread_create(&thread, &small, work, argument) == 0, "pthread_create");
  return thread;
}

static void* echo(void* unused) {
  pthread_setname_np(pthread_self(), "echo");
  char own = 0;
  while (read(there[0], &own, 1) == 1) check(write(back[1], &own, 1) == 1, "write");
  return unused;
}

PLACE(ask_price, check(write(there[1], "p", 1) == 1 && read(back[0], &byte, 1) == 1, "ask"))
PLACE(ask_stock, check(write(there[1], "s", 1) == 1 && read(back[0], &byte, 1) == 1, "ask"))

static void chatter(long rounds) {
  // On one CPU, and with neither preempting the other, every read waits.
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);
  sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
  const pthread_t partner = start(echo, NULL);
  {
    WEFT_SPAN(svc, request, (scene, "chatter"));
    for (long round = 0; round < rounds; ++round) ask_price();
    for (long round = 0; round < rounds; ++round) ask_stock();
  }
  close(there[1]);
  pthread_join(partner, NULL);
}

static pthread_mutex_t never_free = PTHREAD_MUTEX_INITIALIZER;
PLACE(wait_for_good, pthread_mutex_lock(&never_free))
PLACE(await_order, byte = (char)getchar())
PLACE(back_off, usleep(PAUSE_US))

static void* idle(void* unused) {
  wait_for_good();
  return unused;
}

static void threads(long count) {
  pthread_mutex_lock(&never_free);
  for (long index = 0; index < count; ++index) start(idle, NULL);
  for (;;) {
    puts("ready");
    fflush(stdout);
    await_order();
    if (byte != '\n') return;
    WEFT_SPAN(svc, request, (scene, "order"));
    back_off();
  }
}

/// Returns once the first thread has been asleep for a while.
static void await_sleep(void) {
  char path[64], state = 'R';
  snprintf(path, sizeof path, "/proc/self/task/%d/stat", getpid());
  while (state != 'S') {
    usleep(1000);
    FILE* const file = fopen(path, "re");
    check(file != NULL && fscanf(file, "%*d %*s %c", &state) == 1, path);
    fclose(file);
  }
  usleep(PAUSE_US);
}

static void* open_later(void* unused) {
  await_sleep();
  other_end = open("orders.fifo", O_WRONLY | O_CLOEXEC);
  return unused;
}

static void* write_later(void* unused) {
  await_sleep();
  check(write(other_end, "x", 1) == 1, "write");
  return unused;
}

static void* close_later(void* unused) {
  await_sleep();
  close(other_end);
  return unused;
}

PLACE(open_orders, own_end = open("orders.fifo", O_RDONLY | O_CLOEXEC))
PLACE(await_reply, check(read(own_end, &byte, 1) == 1, "read"))
PLACE(poll_reply, check(poll(&(struct pollfd){own_end, POLLIN, 0}, 1, -1) == 1, "poll"))
PLACE(lock_ledger, check(flock(own_end, LOCK_EX) == 0, "flock"))

static void serve(const char* scene, void (*wait)(void), void* (*end_wait)(void*)) {
  const pthread_t helper = start(end_wait, NULL);
  {
    WEFT_SPAN(svc, request, (scene, scene));
    wait();
  }
  pthread_join(helper, NULL);
}

/// Returns whether the machine has such sockets. The kernel's choice of port is put in `address`.
static int connect_ends(void* address, socklen_t size) {
  const int family = ((struct sockaddr*)address)->sa_family;
  const int listener = socket(family, SOCK_STREAM, 0);
  if (bind(listener, address, size) != 0) return 0;
  own_end = socket(family, SOCK_STREAM, 0);
  check(listen(listener, 1) == 0 && getsockname(listener, address, &size) == 0 &&
            connect(own_end, address, size) == 0,
        "connect");
  other_end = accept(listener, NULL, NULL);
  return 1;
}

static void objects(const char* folder) {
  check(chdir(folder) == 0 && mkfifo("orders.fifo", 0600) == 0, folder);
  serve("open", open_orders, open_later);
  serve("fifo", await_reply, write_later);
  own_end = open("ledger", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  other_end = open("ledger", O_RDWR | O_CLOEXEC);
  check(flock(other_end, LOCK_EX) == 0, "flock");
  serve("flock", lock_ledger, close_later);

  struct sockaddr_un local = {AF_UNIX, "backend.socket"};
  check(connect_ends(&local, sizeof local), "bind");
  serve("unix", await_reply, write_later);
  struct sockaddr_in four = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  check(connect_ends(&four, sizeof four), "bind");
  printf("%d\n", ntohs(four.sin_port));
  serve("ipv4", await_reply, write_later);
  serve("poll", poll_reply, write_later);
  struct sockaddr_in6 six = {.sin6_family = AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
  if (!connect_ends(&six, sizeof six)) return;
  printf("%d\n", ntohs(six.sin6_port));
  serve("ipv6", await_reply, write_later);
}

enum { MAPPED_BYTES = 8 << 20 };
static const volatile char* mapping;
PLACE(scan_index, for (size_t at = 0; at < MAPPED_BYTES; at += 4096) byte = mapping[at])
PLACE(copy_index, check(write(other_end, (const char*)mapping, MAPPED_BYTES) == MAPPED_BYTES, "write"))

static void serve_from_disk(const char* scene, void (*use)(void)) {
  check(fsync(own_end) == 0 && posix_fadvise(own_end, 0, 0, POSIX_FADV_DONTNEED) == 0, "fsync");
  void* const bytes = mmap(NULL, MAPPED_BYTES, PROT_READ, MAP_SHARED, own_end, 0);
  check(madvise(bytes, MAPPED_BYTES, MADV_RANDOM) == 0, "madvise");
  mapping = bytes;
  {
    WEFT_SPAN(svc, request, (scene, scene));
    use();
  }
  munmap(bytes, MAPPED_BYTES);
}

static void mapped(const char* path) {
  own_end = open(path, O_RDONLY | O_CLOEXEC);
  other_end = open("copy", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  serve_from_disk("scan", scan_index);
  serve_from_disk("copy", copy_index);
}

static void secret(void) {
  char text[64];
  // Put together here, so that no file has it.
  const int size = snprintf(text, sizeof text, "hunter%d-hunter%d", 2, 2 * 2);
  int ends[2];
  check(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0, "socketpair");
  WEFT_SPAN(svc, request, (scene, "secret"));
  back_off();
  check(write(ends[0], text, size) == size && read(ends[1], text, size) == size, "write");
  back_off();
  __asm__ volatile("" : : "r"(text) : "memory");
}

static void made_code(void) {
  // mov eax, 35 (nanosleep); syscall; ret
  static const unsigned char code[] = {0xb8, 35, 0, 0, 0, 0x0f, 0x05, 0xc3};
  void* const page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(page, code, sizeof code);
  check(mprotect(page, 4096, PROT_READ | PROT_EXEC) == 0, "mprotect");
  char path[64];
  snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
  FILE* const names = fopen(path, "we");
  check(names != NULL, path);
  fprintf(names, "%lx %zx made_sleep\n", (unsigned long)page, sizeof code);
  fclose(names);
  puts(path);
  int (*made_sleep)(const struct timespec*, void*) = NULL;
  memcpy((void*)&made_sleep, (const void*)&page, sizeof page);
  WEFT_SPAN(svc, request, (scene, "made_code"));
  made_sleep(&(struct timespec){0, PAUSE_US * 1000L}, NULL);
}

int main(int count, char** arguments) {
  const char* const scene = count > 1 ? arguments[1] : "";
  const char* const argument = count > 2 ? arguments[2] : "";
  check(pipe(there) == 0 && pipe(back) == 0, "pipe");
  if (strcmp(scene, "chatter") == 0) chatter(strtol(argument, NULL, 10));
  if (strcmp(scene, "threads") == 0) threads(strtol(argument, NULL, 10));
  if (strcmp(scene, "objects") == 0) objects(argument);
  if (strcmp(scene, "mapped") == 0) mapped(argument);
  if (strcmp(scene, "secret") == 0) secret();
  if (strcmp(scene, "made_code") == 0) made_code();
  return 0;
}
