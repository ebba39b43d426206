/* hazards NAME [NUMBER]: does something that tracers have been known to harm or to miss, checks its own
 * behaviour, and prints how many events it emitted. Each is test:tick, with the emitter's own idea of its
 * ids. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <weft/trace.h>

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d failed\n", __LINE__), abort()))

static atomic_long* emitted;
static long number;
static char* self;
static atomic_int should_stop;
static _Thread_local int sequence;

static void tick(void) {
  errno = EDOM;
  WEFT_EVENT(test, tick, (own_pid, getpid()), (own_tid, gettid()), (sequence, sequence++));
  CHECK(errno == EDOM);
  ++*emitted;
}

static void ticks(long count) {
  while (count-- > 0) tick();
}

/* Says that it has begun, and waits for a line before the bulk of its events. */
static void await_line(void) {
  tick();
  puts("ready");
  fflush(stdout);
  getchar();
}

static void await(pid_t child) {
  int status = 0;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static pthread_t start(void* (*work)(void*)) {
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 1 << 16);
  pthread_t thread;
  CHECK(pthread_create(&thread, &small, work, NULL) == 0);
  return thread;
}

static void* tick_once(void* unused) {
  tick();
  return unused;
}

static void* tick_until_stopped(void* unused) {
  for (; !should_stop; usleep(100)) ticks(10);
  return unused;
}

static int count_descriptors(void) {
  DIR* folder = opendir("/proc/self/fd");
  int count = 0;
  while (readdir(folder) != NULL) ++count;
  closedir(folder);
  return count;
}

/* getrusage would count what ran in this process before its exec. */
static long peak_kibibytes(void) {
  FILE* status = fopen("/proc/self/status", "r");
  long peak = -1;
  for (char line[256]; peak < 0 && fgets(line, sizeof line, status) != NULL;)
    sscanf(line, "VmHWM: %ld", &peak);
  fclose(status);
  CHECK(peak > 0);
  return peak;
}

static void fork_under_fire(void) {
  pthread_t threads[4];
  for (int index = 0; index < 4; ++index) threads[index] = start(tick_until_stopped);
  for (int round = 0; round < 60; ++round) {
    tick();
    /* A bare system call runs no fork handlers. */
    const pid_t child = round % 2 ? fork() : (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0) {
      ticks(3);
      _exit(0);
    }
    await(child);
  }
  should_stop = 1;
  for (int index = 0; index < 4; ++index) pthread_join(threads[index], NULL);
}

static void* vfork_first(void* unused) {
  const pid_t child = vfork(); /* NOLINT(bugprone-unsafe-functions) */
  if (child == 0) {
    tick();
    _exit(0);
  }
  await(child);
  ticks(3000);
  return unused;
}

static void spawn_and_exec(void) {
  char* arguments[] = {self, "quiet", "5", NULL};
  pthread_join(start(vfork_first), NULL);
  pid_t child = 0;
  CHECK(posix_spawn(&child, self, NULL, NULL, arguments, environ) == 0);
  await(child);
  tick();
  printf("%ld\n", *emitted + 10);
  fflush(stdout);
  execv(self, arguments);
  abort();
}

static void become_daemon(void) {
  tick();
  FILE* report = fopen("daemon.txt", "w");
  fclose(report);
  CHECK(daemon(1, 1) == 0);
  if (fork() != 0) _exit(0);
  usleep(100000);
  const int output = dup(1);
  for (int descriptor = 0; descriptor < 1024; ++descriptor) {
    if (descriptor != output) close(descriptor);
  }
  for (int descriptor = 0; descriptor >= 0 && descriptor < 1000;)
    descriptor = open("daemon.txt", O_WRONLY | O_APPEND);
  ticks(number);
  struct stat status;
  for (int descriptor = 0; descriptor < 1000; ++descriptor) CHECK(fstat(descriptor, &status) == 0);
  CHECK(status.st_size == 0 && dup2(output, 1) == 1);
}

static void on_timer(int signal) {
  (void)signal;
  WEFT_EVENT(test, handler, (text, "from a handler"));
  ++*emitted;
}

static void interrupt_often(void (*handler)(int)) {
  const struct sigaction action = {.sa_handler = handler};
  const struct itimerval often = {{0, 100}, {0, 100}};
  CHECK(sigaction(SIGALRM, &action, NULL) == 0 && setitimer(ITIMER_REAL, &often, NULL) == 0);
}

static void signals(void) {
  interrupt_often(on_timer);
  for (int index = 0; index < number; ++index) WEFT_EVENT(test, plain, (index, index));
  signal(SIGALRM, SIG_IGN);
  *emitted += number;
}

static sigjmp_buf escape;
static void jump_out(int signal) { siglongjmp(escape, signal); }

/* Each event faults in its string, and is never finished. */
static void abandon_events(void) {
  const char* forbidden = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  signal(SIGSEGV, jump_out);
  for (volatile int round = 0; round < 100; ++round) {
    ticks(20);
    if (sigsetjmp(escape, 1) == 0) WEFT_EVENT(test, torn, (text, WEFT_STRING(forbidden, 100)));
  }
}

static void* tick_and_idle(void* unused) {
  tick();
  while (!should_stop) usleep(100000);
  return unused;
}

static void many_threads(void) {
  static pthread_t idlers[1000];
  const int descriptors = count_descriptors();
  for (int index = 0; index < 1000; ++index) idlers[index] = start(tick_and_idle);
  for (int index = 0; index < number; ++index) pthread_join(start(tick_once), NULL);
  ticks(20000);
  should_stop = 1;
  for (int index = 0; index < 1000; ++index) pthread_join(idlers[index], NULL);
  CHECK(count_descriptors() == descriptors);
  /* Even if the recorder reads nothing, an ended thread holds one page. */
  CHECK(peak_kibibytes() < 100L * 1024);
}

static void many_threads_later(void) {
  await_line();
  many_threads();
}

static void die(void) {
  start(tick_and_idle);
  pthread_join(start(tick_once), NULL);
  while (*emitted < 2) usleep(100);
  ticks(5000);
  printf("%ld\n", *emitted);
  fflush(stdout);
  if (number == SIGSEGV) WEFT_EVENT(test, torn, (text, WEFT_STRING((const char*)8, 100)));
  raise((int)number);
}

static void hop_between_cpus(void) {
  cpu_set_t allowed;
  CHECK(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
  for (int step = 0; *emitted < 400; ++step) {
    const int cpu = step % CPU_SETSIZE;
    cpu_set_t one = {0};
    CPU_SET(cpu, &one);
    if (!CPU_ISSET(cpu, &allowed) || sched_setaffinity(0, sizeof one, &one) != 0) continue;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    WEFT_EVENT(test, hop, (own_cpu, cpu), (before_ns, (int64_t)now.tv_sec * 1000000000 + now.tv_nsec));
    ++*emitted;
  }
}

static void rename_self(void) {
  tick();
  prctl(PR_SET_NAME, "second");
  ticks(100);
  prctl(PR_SET_NAME, "third");
  usleep(300000);
  tick();
}

static void sweep_sizes(void) {
  static unsigned char bytes[360000];
  for (size_t index = 0; index < sizeof bytes; ++index) bytes[index] = (unsigned char)('a' + index % 23);
  for (size_t size = 0; size < sizeof bytes; size += size < 20 ? 1 : size / 3) {
    WEFT_EVENT(test, sized, (size, size), (text, WEFT_STRING(bytes, size)), (after, 7));
    ++*emitted;
  }
}

static void scribble(void) {
  ticks(999);
  await_line();
  FILE* maps = fopen("/proc/self/maps", "r");
  unsigned seed = (unsigned)number;
  for (char line[512]; fgets(line, sizeof line, maps) != NULL;) {
    unsigned char *begin, *end;
    if (strstr(line, "weft-ring") == NULL || strstr(line, " rw-s ") == NULL) continue;
    CHECK(sscanf(line, "%p-%p", (void**)&begin, (void**)&end) == 2);
    ticks(10);
    for (; begin != end; ++begin) *begin = (unsigned char)(number < 256 ? number : rand_r(&seed));
  }
  fclose(maps);
  ticks(100000);
}

static void flood(void) {
  await_line();
  for (int index = 0; index < number; ++index) WEFT_EVENT(test, plain, (index, index));
  *emitted += number;
}

static void flood_until_killed(void) {
  puts("ready");
  fflush(stdout);
  alarm(300);
  for (uint64_t index = 0; !should_stop; ++index) WEFT_EVENT(test, plain, (index, index));
}

static void drop_privileges(void) {
  tick();
  CHECK(setgid(65534) == 0 && setuid(65534) == 0);
  const pid_t child = fork();
  ticks(10);
  if (child == 0) _exit(0);
  await(child);
}

/* The child can reach neither of the recorder's addresses. */
static void enter_sandbox(void) {
  tick();
  const pid_t child = fork();
  if (child == 0) {
    CHECK(unshare(CLONE_NEWNET) == 0 && (number == 0 || chroot(".") == 0));
    ticks(10);
    _exit(0);
  }
  await(child);
}

static void bracket_calls(void) {
  for (int index = 0; index < number; ++index) {
    WEFT_EVENT(test, before, (index, index));
    syscall(SYS_getpgid, 0);
    WEFT_EVENT(test, after, (index, index));
    if (index % 10 == 0) usleep(5000);
  }
  *emitted += 2 * number;
}

static void plain(void) { ticks(number); }
static void threads(void) {
  for (int index = 0; index < number; ++index) pthread_join(start(tick_once), NULL);
}

int main(int count, char** arguments) {
  static const struct {
    const char* name;
    void (*run)(void);
  } hazards[] = {{"plain", plain},           {"quiet", plain},
                 {"threads", threads},       {"fork", fork_under_fire},
                 {"exec", spawn_and_exec},   {"daemon", become_daemon},
                 {"signals", signals},       {"longjmp", abandon_events},
                 {"crowd", many_threads},    {"die", die},
                 {"hop", hop_between_cpus},  {"rename", rename_self},
                 {"sizes", sweep_sizes},     {"scribble", scribble},
                 {"flood", flood},           {"endless", flood_until_killed},
                 {"drop", drop_privileges},  {"sandbox", enter_sandbox},
                 {"bracket", bracket_calls}, {"later", many_threads_later}};
  CHECK(count >= 2);
  self = arguments[0];
  number = count > 2 ? atol(arguments[2]) : 0;
  emitted = mmap(NULL, sizeof *emitted, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  for (size_t index = 0; index < sizeof hazards / sizeof *hazards; ++index) {
    if (strcmp(hazards[index].name, arguments[1]) != 0) continue;
    hazards[index].run();
    if (strcmp(arguments[1], "quiet") != 0) printf("%ld\n", *emitted);
    return 0;
  }
  return 2;
}
