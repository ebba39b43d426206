// SIGTRAP and SIGSEGV are blocked, then ignored, as the function is entered and a library is opened. Their
// actions and the mask stay the program's own.
#include <dlfcn.h>
#include <sys/wait.h>

#include "check.h"

static volatile int trap_count;
static void on_trap(int signal, siginfo_t* info, void* context) { ++trap_count; }

static void* action_of(int signal) {
  struct sigaction action;
  CHECK(sigaction(signal, NULL, &action) == 0);
  return (void*)action.sa_handler;
}

static int is_blocked(int signal) {
  sigset_t mask;
  sigprocmask(SIG_SETMASK, NULL, &mask);
  return sigismember(&mask, signal);
}

static void check_blocked(void) {
  CHECK(is_blocked(SIGTRAP) && !is_blocked(SIGILL) && action_of(SIGTRAP) == on_trap && trap_count == 0);
}

static void check_ignored(void) {
  raise(SIGTRAP);
  raise(SIGSEGV);
  CHECK(action_of(SIGTRAP) == SIG_IGN && action_of(SIGSEGV) == SIG_IGN);
}

static void check_in_child(void) {
  if (fork() == 0) {
    check_ignored();
    _exit(0);
  }
  int status = -1;
  CHECK(wait(&status) > 0 && status == 0);
}

static void stop_ignoring(void) { signal(SIGTRAP, SIG_DFL); }
static void start_ignoring(void) { signal(SIGTRAP, SIG_IGN); }

// Without volatile, clang makes a copy for each argument.
KEPT void traced(void (*volatile work)(void)) { work(); }

int main(void) {
  handle(SIGTRAP, on_trap, 0);
  sigset_t trap;
  sigemptyset(&trap);
  sigaddset(&trap, SIGTRAP);
  sigprocmask(SIG_BLOCK, &trap, NULL);
  raise(SIGTRAP);
  CHECK(dlopen("libm.so.6", RTLD_NOW) != NULL);
  traced(check_blocked);
  check_blocked();
  sigprocmask(SIG_UNBLOCK, &trap, NULL);
  CHECK(trap_count == 1);

  start_ignoring();
  signal(SIGSEGV, SIG_IGN);
  traced(check_ignored);
  check_ignored();
  traced(check_in_child);
  traced(stop_ignoring);
  CHECK(action_of(SIGTRAP) == SIG_DFL);
  traced(start_ignoring);
  check_ignored();
}
