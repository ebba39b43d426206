// Children of fork, vfork and posix_spawn run natively, with none of the tracer's memory.
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "check.h"

static int status_of(pid_t child) {
  int status = 0;
  CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status));
  return WEXITSTATUS(status);
}

KEPT static int only_in_child(void) {
  return msync((void*)0x6a0000000000, 4096, MS_ASYNC) == -1 || getenv("CHILDREN_ARE_TRACED") ? 3 : 0;
}

KEPT void traced(void) {
  pid_t child = fork();
  if (child == 0) _exit(only_in_child());
  CHECK(status_of(child) == 3);
  child = vfork();
  if (child == 0) _exit(4);
  CHECK(status_of(child) == 4);
  char* const arguments[] = {"sh", "-c", "exit 5", NULL};
  CHECK(posix_spawn(&child, "/bin/sh", NULL, NULL, arguments, arguments + 3) == 0 && status_of(child) == 5);
}

int main(void) { traced(); }
