// Sends itself SIGCONT and counts the deliveries, while another thread keeps calling tick().
#include <pthread.h>

#include "../hazards/check.h"

enum { signal_count = 200 };
static volatile int ticks, deliveries;

KEPT void tick(void) { ++ticks; }

static void* keep_ticking(void* unused) {
  for (;;) tick();
}

static void on_signal(int signal, siginfo_t* info, void* context) { ++deliveries; }

int main(void) {
  handle(SIGCONT, on_signal, 0);
  pthread_t ticker;
  pthread_create(&ticker, NULL, keep_ticking, NULL);
  while (ticks == 0) usleep(1000);
  for (int count = 0; count < signal_count; ++count) raise(SIGCONT);
  printf("%d of %d\n", deliveries, signal_count);
}
