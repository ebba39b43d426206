/* memory_hazards NAME [WORD]: does what a ring's mappings could get in the way of, checks its own behaviour,
 * and prints how many events it emitted. With -DRAW_MLOCKALL it locks memory through syscall(), and with
 * -DNO_MLOCKALL not at all. */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <weft/trace.h>

/* On the output, for which a test may be waiting. */
#define CHECK(condition) ((condition) ? (void)0 : (printf("line %d failed\n", __LINE__), exit(1)))

#ifdef RAW_MLOCKALL
#define LOCK_ALL(flags) syscall(SYS_mlockall, flags)
#elif defined(NO_MLOCKALL)
#define LOCK_ALL(flags) 0
#else
#define LOCK_ALL(flags) mlockall(flags)
#endif

static atomic_long* emitted;
static const char* word = "";

static void flood(int count) {
  for (int index = 0; index < count; ++index) WEFT_EVENT(test, plain, (index, index));
  *emitted += count;
}

static void await_line(void) {
  puts("ready");
  fflush(stdout);
  CHECK(getchar() == '\n');
}

static pthread_t start(void* (*work)(void*)) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, work, NULL) == 0);
  return thread;
}

static long status_kibibytes(const char* format) {
  FILE* status = fopen("/proc/self/status", "r");
  long size = -1;
  for (char line[256]; size < 0 && fgets(line, sizeof line, status) != NULL;) sscanf(line, format, &size);
  fclose(status);
  return size;
}

static void* map(size_t size, int flags) {
  void* address = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
  CHECK(address != MAP_FAILED);
  return address;
}

/* Follows the letters of its word. */
static void lock_memory(void) {
  for (const char* letter = word; *letter != '\0'; ++letter) {
    if (*letter == 'c') CHECK(LOCK_ALL(MCL_CURRENT) == 0);
    if (*letter == 'f') CHECK(LOCK_ALL(MCL_FUTURE) == 0);
    if (*letter == 'b') CHECK(LOCK_ALL(MCL_CURRENT | MCL_FUTURE) == 0);
    if (*letter == 'o') CHECK(LOCK_ALL(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT) == 0);
    if (*letter == 'v') CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){128 << 20, 128 << 20}) == 0);
    if (*letter == 'm') map(2 << 20, 0);
    if (*letter == 'M') map(96 << 20, 0);
    if (*letter == 'e') flood(10);
    if (*letter == 'E') flood(1000000);
    if (*letter == 'w') await_line();
    if (*letter == 'r') printf("%ld\n", status_kibibytes("VmRSS: %ld"));
  }
}

/* The calls of getppid set the events apart in what strace shows. */
static void* emit_every_kind(void* unused) {
  getppid();
  WEFT_MARK(test, note, "%s", "first");
  ++*emitted;
  flood(atoi(word));
  getppid();
  return unused;
}

static void emit_among_threads(void) {
  await_line();
  pthread_join(start(emit_every_kind), NULL);
}

static pthread_barrier_t barrier;

static void* emit_under_filter(void* unused) {
  enum { rules = 8 };
  struct sock_filter code[rules] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
  const unsigned forbidden[] = {SYS_clone, SYS_clone3, SYS_writev,
                                *word == 'o' ? SYS_openat : SYS_memfd_create, SYS_sendmsg};
  for (unsigned char index = 0; index < 5; ++index)
    code[1 + index] =
        (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, forbidden[index], (unsigned char)(5 - index), 0);
  code[6] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
  code[7] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS);
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){rules, code}) == 0);
  pthread_barrier_wait(&barrier);
  flood(1000000);
  return unused;
}

static void emit_among_filtered_threads(void) {
  pthread_barrier_init(&barrier, NULL, 2);
  await_line();
  const pthread_t threads[] = {start(emit_under_filter), start(emit_under_filter)};
  for (int index = 0; index < 2; ++index) pthread_join(threads[index], NULL);
}

static void* emit_at_once(void* unused) {
  for (int round = 0; round < 2; ++round) {
    pthread_barrier_wait(&barrier);
    WEFT_EVENT(test, tick, (own_pid, getpid()), (own_tid, gettid()));
    ++*emitted;
  }
  return unused;
}

static void stampede(void) {
  enum { count = 300 };
  pthread_t threads[count];
  pthread_barrier_init(&barrier, NULL, count);
  await_line();
  for (int round = 0; round < 5; ++round) {
    for (int index = 0; index < count; ++index) threads[index] = start(emit_at_once);
    for (int index = 0; index < count; ++index) pthread_join(threads[index], NULL);
  }
}

static atomic_int has_populated;

/* The kernel holds the lock on the mappings while it fills one. */
static void* populate(void* unused) {
  map(1 << 30, MAP_POPULATE);
  has_populated = 1;
  return unused;
}

static void emit_assorted(void) {
  static char large[130000];
  memset(large, 'x', sizeof large - 1);
  WEFT_SPAN(test, around);
  flood(100);
  WEFT_EVENT(test, texts, (small, "ab"), (number, 2.5), (large, (const char*)large), (empty, ""));
  WEFT_MARK(test, note, "%s %d %s", "one", 2, "three is a longer text");
  *emitted += 4;
}

static int find_spill_file(void) {
  for (int number = 3; number < 16; ++number) {
    char link[32], target[32] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", number);
    if (readlink(link, target, sizeof target - 1) > 0 && strstr(target, "weft-spill") != NULL) return number;
  }
  return -1;
}

/* Gives its number to a similar file of the program's own. */
static int replace_spill_file(void) {
  const int number = find_spill_file();
  const int alike = memfd_create("own", MFD_ALLOW_SEALING);
  CHECK(fcntl(alike, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) == 0);
  return number < 0 ? -1 : dup2(alike, number);
}

static void emit_while_populating(void) {
  emit_assorted(); /* For its page faults. */
  *emitted = 0;
  await_line();
  const pthread_t thread = start(populate);
  struct rusage usage;
  do CHECK(getrusage(RUSAGE_SELF, &usage) == 0);
  while (usage.ru_minflt < 1000 && !has_populated);
  emit_assorted();
  const int has_waited = has_populated;
  puts(has_waited ? "waited" : "went on");
  fflush(stdout);
  if (strcmp(word, "kill") == 0) raise(SIGKILL);
  const int own_file = strcmp(word, "close") == 0 ? replace_spill_file() : -1;
  if (own_file >= 0) emit_assorted();
  pthread_join(thread, NULL);
  emit_assorted();
  CHECK(own_file < 0 || lseek(own_file, 0, SEEK_END) == 0);
  for (int tries = 0; find_spill_file() >= 0; usleep(1000)) CHECK(++tries < 10000);
}

#ifdef __x86_64__
enum { trap_flag = 0x100 };
static volatile sig_atomic_t is_child, has_forked, is_stepping, steps_left;
static unsigned forks;

static void fork_after_some_steps(int number, siginfo_t* about, void* opaque) {
  (void)number, (void)about;
  ucontext_t* context = opaque;
  greg_t* flags = &context->uc_mcontext.gregs[REG_EFL];
  *flags = is_stepping ? *flags | trap_flag : *flags & ~trap_flag;
  /* Where signals are blocked, no other could come. */
  if (!is_stepping || sigismember(&context->uc_sigmask, SIGALRM) || steps_left-- > 0) return;
  *flags &= ~trap_flag;
  has_forked = 1;
  ++forks;
  const pid_t child = forks % 3 == 0   ? fork()
                      : forks % 3 == 1 ? _Fork()
                                       : (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
  if (child == 0) {
    is_child = 1;
    /* The child then has a ring of its own when it goes back to the parent's event. */
    if (forks % 2 == 0) WEFT_EVENT(test, handler);
    return;
  }
  int status = 0;
  CHECK(waitpid(child, &status, 0) == child && status == 0);
  const pid_t borrower = vfork(); /* NOLINT(bugprone-unsafe-functions) */
  if (borrower == 0) _exit(0);
  CHECK(waitpid(borrower, &status, 0) == borrower && status == 0);
}

static void emit_stepped(int round) {
  static const char chunk[16384];
  if (*word == 'i') WEFT_EVENT(test, stepped, (round, round));
  if (*word == 's') WEFT_EVENT(test, stepped, (round, round), (text, "short"));
  if (*word == 'm') WEFT_MARK(test, stepped, "%d", round);
  if (*word == 'l') WEFT_EVENT(test, stepped, (round, round), (bytes, WEFT_BYTES(chunk, sizeof chunk)));
}

/* Forks after each instruction of an event in turn, and for a long event after ever fewer of them. */
static void fork_in_handler(void) {
  const struct sigaction action = {.sa_sigaction = fork_after_some_steps, .sa_flags = SA_SIGINFO};
  CHECK(sigaction(SIGTRAP, &action, NULL) == 0);
  for (int round = 0, steps = 0; round == 0 || has_forked; ++round, steps += 1 + steps / 400 * steps / 20) {
    /* That makes the next event take the fast path, where it can. */
    for (int index = 0; index < 10; ++index) WEFT_EVENT(test, plain, (index, index));
    steps_left = steps;
    has_forked = 0;
    is_stepping = 1;
    raise(SIGTRAP);
    emit_stepped(round);
    is_stepping = 0;
    for (int index = 0; index < 2; ++index) WEFT_EVENT(test, tick, (own_pid, getpid()), (own_tid, gettid()));
    *emitted += 2;
    if (is_child) _exit(0);
  }
}
#endif

int main(int count, char** arguments) {
  CHECK(count >= 2);
  if (count > 2) word = arguments[2];
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  emitted = mmap(NULL, sizeof *emitted, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (strcmp(arguments[1], "lock") == 0) lock_memory();
  if (strcmp(arguments[1], "threads") == 0) emit_among_threads();
  if (strcmp(arguments[1], "filtered") == 0) emit_among_filtered_threads();
  if (strcmp(arguments[1], "stampede") == 0) stampede();
  if (strcmp(arguments[1], "populate") == 0) emit_while_populating();
#ifdef __x86_64__
  if (strcmp(arguments[1], "fork") == 0) fork_in_handler();
#endif
  printf("%ld\n", *emitted);
}
