// bench_explain ROUNDS [CALLS]: two threads on one CPU pass a byte to and fro, which is two context switches
// and four system calls a round. With CALLS, each round is a span, with that many more system calls. Prints a
// round's time.

#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include <weft/trace.h>

static int there[2], back[2];

static void send_byte(int descriptor) {
  if (write(descriptor, "x", 1) != 1) abort();
}

static int receive_byte(int descriptor) {
  char byte = 0;
  return read(descriptor, &byte, 1) == 1;
}

static void* echo(void* unused) {
  while (receive_byte(there[0])) send_byte(back[1]);
  return unused;
}

static void go_round(void) {
  send_byte(there[1]);
  receive_byte(back[0]);
}

static void serve(long id, long calls) {
  WEFT_SPAN(bench, request, (id, id));
  for (long call = 0; call < calls; ++call) getppid();
  go_round();
}

static double now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(int count, char** arguments) {
  if (count < 2 || pipe(there) != 0 || pipe(back) != 0) return 2;
  const long rounds = atol(arguments[1]);
  const long calls = count > 2 ? atol(arguments[2]) : 0;
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);
  // Neither preempts the other on waking it, so each switch is a wait.
  sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
  pthread_t partner;
  pthread_create(&partner, NULL, echo, NULL);
  const double start_ns = now_ns();
  for (long round = 0; round < rounds; ++round) count > 2 ? serve(round, calls) : go_round();
  printf("%.1f\n", (now_ns() - start_ns) / (double)rounds);
  close(there[1]);
  return pthread_join(partner, NULL);
}
