/* Does as each line of its input says, and answers with a line:
 *
 *   t N     emit N events                    l PATH  load a plug-in, from a thread that then ends
 *   s N     a span of N microseconds         c N     call it
 *   r N     N empty spans                    u       unload it
 *   w TEXT  ask for a snapshot               f       emit from a forked child
 *   x       crash                            j       enter a seccomp filter that allows everything
 *   h       go on in a second thread         e       the same, and end the first
 */
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef WITHOUT_OWN_TRACEPOINTS
#define WEFT_DISABLE
#endif
#include <weft/trace.h>

static void* plugin;
static int sequence;

static void* load(void* path) {
  plugin = dlopen(path, RTLD_NOW);
  return NULL;
}

static void tick(int count) {
  for (; count-- > 0; ++sequence) WEFT_EVENT(test, tick, (sequence, sequence), (text, "tock"));
}

static void request(int microseconds) {
  WEFT_SPAN(test, request, (microseconds, microseconds));
  if (microseconds > 0) usleep((useconds_t)microseconds);
}

static void requests(int count) {
  while (count-- > 0) request(0);
}

static void enter_filter(void) {
  struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  const struct sock_fprog filter = {1, &allow};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
    abort();
}

static void call(int round) {
  void (*enter)(int);
  *(void**)&enter = dlsym(plugin, "enter");
  enter(round);
}

static void* obey(void* is_successor) {
  if (is_successor != NULL) puts("done"), fflush(stdout);
  for (char line[4096]; fgets(line, sizeof line, stdin) != NULL; puts("done"), fflush(stdout)) {
    line[strcspn(line, "\n")] = '\0';
    char* operand = line + (strlen(line) > 1 ? 2 : 0);
    pthread_t thread;
    if (*line == 't') tick(atoi(operand));
    if (*line == 's') request(atoi(operand));
    if (*line == 'l' && pthread_create(&thread, NULL, load, operand) == 0) pthread_join(thread, NULL);
    if (*line == 'c') call(atoi(operand));
    if (*line == 'u') dlclose(plugin);
    if (*line == 'w') WEFT_SNAPSHOT(operand);
    if (*line == 'r') requests(atoi(operand));
    if (*line == 'j') enter_filter();
    if (*line == 'x') raise(SIGSEGV);
    if (*line == 'f' && fork() == 0) {
      tick(1);
      if (plugin != NULL) call(-1);
      _exit(0);
    }
    if (*line == 'f') wait(NULL);
    if ((*line == 'h' || *line == 'e') && pthread_create(&thread, NULL, obey, &sequence) == 0) {
      if (*line == 'e') pthread_exit(NULL);
      pthread_join(thread, NULL);
    }
  }
  exit(0);
}

int main(void) {
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  obey(NULL);
}
