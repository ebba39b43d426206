// Calls traced() as often as its argument says, while another thread sends it signals without a pause.
#include <pthread.h>
#include <stdatomic.h>

#include "../hazards/check.h"

static atomic_int is_done;
static pthread_t first_thread;

static void on_signal(int signal, siginfo_t* info, void* context) { CHECK(info->si_code == SI_TKILL); }
KEPT void traced(void) { BARRIER(); }

static void* pester(void* unused) {
  for (unsigned round = 0; !is_done; ++round) {
    pthread_kill(first_thread, round % 4 == 0 ? SIGCONT : SIGUSR1);
    for (volatile unsigned spin = 0; spin < round * 7919 % 50000; ++spin) continue;
  }
  return NULL;
}

int main(int count, char** arguments) {
  first_thread = pthread_self();
  handle(SIGUSR1, on_signal, 0);
  pthread_t sender;
  CHECK(pthread_create(&sender, NULL, pester, NULL) == 0);
  for (int left = atoi(arguments[1]); left > 0; --left) traced();
  is_done = 1;
  pthread_join(sender, NULL);
  sigset_t mask;
  sigprocmask(SIG_SETMASK, NULL, &mask);
  CHECK(sigisemptyset(&mask));
}
