/* stuck_service HOW: serves quick requests, and then one that never ends. */

#include <setjmp.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <weft/trace.h>

static jmp_buf recovery;

static __attribute__((noinline)) void stall(unsigned microseconds) {
  usleep(microseconds);
  __asm__ volatile("");
}

__attribute__((noinline)) void serve(int id, const char* how) {
  WEFT_SPAN(svc, request, (id, id));
  if (strcmp(how, "quick") == 0) return;
  if (strcmp(how, "hang") == 0) {
    puts("ready");
    fflush(stdout);
    stall(60000000);
  }
  stall(31000); /* The timer starts a moment before the wait does. */
  if (strcmp(how, "longjmp") == 0) longjmp(recovery, 1);
  if (strcmp(how, "exec") == 0) execlp("sleep", "sleep", "0.3", NULL);
  _exit(0);
}

int main(int count, char** arguments) {
  const char* const how = arguments[count - 1];
  for (int id = 0; id < 5; ++id) serve(id, "quick");
  /* The recording goes on well beyond the span. */
  if (strcmp(how, "exit") == 0 && fork() != 0) {
    wait(NULL);
  } else if (setjmp(recovery) == 0) {
    serve(5, how);
  }
  usleep(300000);
  return 0;
}
