/* A service whose processes each do one piece of work when told to, in a way that every source can see.
 *
 *   forking_service wait N     With N idle threads, it prints its pid, and then obeys signals:
 *                                SIGUSR1  work, and print the pid
 *                                SIGUSR2  fork a process like itself, which prints its pid
 *                                SIGALRM  work in a new thread, and print the pid
 *                                SIGHUP   become a daemon, by two forks, which prints its pid
 *   forking_service storm MB   With so much memory that a fork is slow, it forks until its input is readable.
 *                              Then each child works once, and it prints their pids.
 *   forking_service chain 0    It prints its pid. Each thread starts the next and ends. For each byte of
 * input, the current one works, and prints the pid.
 */
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <weft/trace.h>

__attribute__((noinline)) void serve(void);
void serve(void) {
  WEFT_EVENT(service, work, (pid, getpid()));
  syscall(SYS_getppid);
  syscall(SYS_sched_getscheduler, 0);
  __asm__ volatile("");  // A tail call would take this function off the stack.
}

static void print_pid(pid_t pid) { dprintf(STDOUT_FILENO, "%d\n", pid); }

static void* serve_in_thread(void* unused) {
  serve();
  return unused;
}

static void* idle(void* unused) {
  pause();
  return unused;
}

static int has_input(int timeout_ms) {
  struct pollfd input = {STDIN_FILENO, POLLIN, 0};
  return poll(&input, 1, timeout_ms) > 0;
}

static void obey_signals(int thread_count) {
  sigset_t orders;
  sigemptyset(&orders);
  const int signals[] = {SIGUSR1, SIGUSR2, SIGALRM, SIGHUP};
  for (size_t index = 0; index < sizeof signals / sizeof *signals; ++index)
    sigaddset(&orders, signals[index]);
  sigprocmask(SIG_BLOCK, &orders, NULL);
  signal(SIGCHLD, SIG_IGN);

  pthread_t thread;
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 256 << 10);
  while (thread_count-- > 0) {
    if (pthread_create(&thread, &small, idle, NULL) != 0) abort();
  }
  print_pid(getpid());
  for (int order; sigwait(&orders, &order) == 0;) {
    if (order == SIGUSR1) serve();
    if (order == SIGALRM && pthread_create(&thread, NULL, serve_in_thread, NULL) == 0)
      pthread_join(thread, NULL);
    if (order == SIGUSR2 && fork() != 0) continue;
    if (order == SIGHUP && (fork() != 0 || setsid() < 0 || fork() != 0)) _exit(0);
    print_pid(getpid());
  }
}

static void storm(size_t bytes) {
  char* const memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(memory, bytes, MADV_NOHUGEPAGE);
  memset(memory, 1, bytes);
  print_pid(getpid());
  for (int count = 0; count < 300 && !has_input(0); ++count) {
    if (fork() != 0) continue;
    munmap(memory, bytes);
    has_input(-1);
    serve();
    _exit(0);
  }
  for (pid_t child; (child = wait(NULL)) > 0;) print_pid(child);
}

static void* run_chain(void* unused) {
  char byte;
  if (has_input(0)) {
    if (read(STDIN_FILENO, &byte, 1) != 1) exit(0);
    serve();
    print_pid(getpid());
  }
  pthread_t next;
  while (pthread_create(&next, NULL, run_chain, NULL) != 0) usleep(1000);
  pthread_detach(next);
  return unused;
}

int main(int count, char** words) {
  if (count == 3 && strcmp(words[1], "wait") == 0) obey_signals(atoi(words[2]));
  if (count == 3 && strcmp(words[1], "storm") == 0) storm((size_t)atoi(words[2]) << 20);
  if (count == 3 && strcmp(words[1], "chain") == 0) {
    print_pid(getpid());
    run_chain(NULL);
    pause();
  }
  return 0;
}
