/* Prints the nanoseconds that one step of a workload takes:
 *
 *   integers|strings EVENTS THREADS   an event, as the mean over all threads
 *   gated EVENTS THREADS              the same for integers, between two waits for stdin
 *   forks|threads COUNT               a fork or a thread that emits one event and is waited for
 *   starts COUNT                      a start of this program that does nothing
 */
#include "workload.h"

#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { max_threads = 64 };

struct job {
  int count;
  const char* text;
  double elapsed_ns;
};

static double now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void* run_job(void* argument) {
  struct job* job = argument;
  const double start_ns = now_ns();
  if (job->text != NULL) {
    emit_strings(job->count, job->text);
  } else {
    emit_integers(job->count);
  }
  job->elapsed_ns = now_ns() - start_ns;
  return NULL;
}

static double time_events(struct job job, int thread_count) {
  struct job jobs[max_threads];
  pthread_t threads[max_threads];
  double total_ns = 0;
  for (int index = 0; index < thread_count; ++index) {
    jobs[index] = job;
    if (pthread_create(&threads[index], NULL, run_job, &jobs[index]) != 0) abort();
  }
  for (int index = 0; index < thread_count; ++index) {
    pthread_join(threads[index], NULL);
    total_ns += jobs[index].elapsed_ns;
  }
  return total_ns / thread_count;
}

static void run_child(const char* workload, char* program) {
  char* arguments[] = {program, NULL};
  char* environment[] = {NULL};
  pid_t child = 0;
  if (strcmp(workload, "starts") == 0) {
    if (posix_spawn(&child, program, NULL, NULL, arguments, environment) != 0) abort();
  } else {
    child = fork();
  }
  if (child == 0) {
    emit_integers(1);
    _exit(0);
  }
  if (waitpid(child, NULL, 0) != child) abort();
}

static void print_and_wait(double figure) {
  printf("%f\n", figure);
  fflush(stdout);
  getchar();
}

int main(int count, char** arguments) {
  if (count < 3) return 0;
  const char* workload = arguments[1];
  const int steps = atoi(arguments[2]);
  const double start_ns = now_ns();
  if (count == 4) {
    const struct job job = {steps, strcmp(workload, "strings") == 0 ? "/orders/checkout" : NULL, 0};
    const int is_gated = strcmp(workload, "gated") == 0;
    if (is_gated) emit_integers(1);
    if (is_gated) print_and_wait(0);
    const double event_ns = time_events(job, atoi(arguments[3]) % (max_threads + 1)) / steps;
    is_gated ? print_and_wait(event_ns) : (void)printf("%f\n", event_ns);
    return 0;
  }
  for (int step = 0; step < steps; ++step) {
    if (strcmp(workload, "threads") == 0) {
      time_events((struct job){1, NULL, 0}, 1);
    } else {
      run_child(workload, arguments[0]);
    }
  }
  printf("%f\n", (now_ns() - start_ns) / steps);
  return 0;
}
