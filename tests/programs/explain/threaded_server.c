// A server with a thread for each connection, and no tracepoints. It prints its port.
//
//   threaded_server http    GET /lock waits for a lock that another thread holds while it sleeps
//   threaded_server turns   a protocol of its own, in which the byte 'l' does the same
//   threaded_server uring   answers one connection through io_uring

#define _GNU_SOURCE
#include <arpa/inet.h>
#include <linux/io_uring.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t is_held;
static volatile int work_count;
static int is_http;

static const char reply[] = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

__attribute__((noinline)) static void refresh_cache(void) {
  usleep(200000);
  ++work_count;
}

static void* refresher(void* unused) {
  pthread_setname_np(pthread_self(), "refresher");
  pthread_mutex_lock(&cache_lock);
  sem_post(&is_held);
  refresh_cache();
  pthread_mutex_unlock(&cache_lock);
  return unused;
}

__attribute__((noinline)) static void lookup_cache(void) {
  pthread_mutex_lock(&cache_lock);
  ++work_count;
  pthread_mutex_unlock(&cache_lock);
}

static void* serve(void* argument) {
  const int client = (int)(intptr_t)argument;
  char request[1024];
  while (read(client, request, sizeof request) > 0) {
    if (is_http ? strncmp(request, "GET /lock", 9) == 0 : request[1] == 'l') {
      pthread_t thread;
      pthread_create(&thread, NULL, refresher, NULL);
      pthread_detach(thread);
      sem_wait(&is_held);
    }
    lookup_cache();
    if ((is_http ? write(client, reply, sizeof reply - 1) : write(client, "\2ok", 3)) < 0) break;
  }
  close(client);
  return NULL;
}

/// With one operation at a time, the first entry of each ring can be found from its counter.
static int serve_through_io_uring(int listener) {
  struct io_uring_params layout = {0};
  const int ring = (int)syscall(SYS_io_uring_setup, 1, &layout);
  puts(ring >= 0 ? "ready" : "refused");
  fflush(stdout);
  if (ring < 0) return 0;
  char* const queues = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
  struct io_uring_sqe* const entry =
      mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
  unsigned* const tail = (unsigned*)(queues + layout.sq_off.tail);
  unsigned* const head = (unsigned*)(queues + layout.cq_off.head);
  const struct io_uring_cqe* const results = (struct io_uring_cqe*)(queues + layout.cq_off.cqes);
  const int client = accept(listener, NULL, NULL);
  char request[1024];
  for (int is_send = 0;; is_send = !is_send) {
    *entry = (struct io_uring_sqe){.opcode = is_send ? IORING_OP_SEND : IORING_OP_RECV,
                                   .fd = client,
                                   .addr = (uintptr_t)(is_send ? reply : request),
                                   .len = is_send ? sizeof reply - 1 : sizeof request};
    ++*tail;
    // A recorder's attach does not interrupt this.
    syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0);
    if (results[(*head)++ % layout.cq_entries].res <= 0) return pause();
  }
}

int main(int count, char** arguments) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  if (count != 2 || bind(listener, (struct sockaddr*)&address, size) != 0 || listen(listener, 16) != 0 ||
      getsockname(listener, (struct sockaddr*)&address, &size) != 0)
    return 1;
  printf("%d\n", ntohs(address.sin_port));
  fflush(stdout);
  if (strcmp(arguments[1], "uring") == 0) return serve_through_io_uring(listener);
  is_http = strcmp(arguments[1], "http") == 0;
  sem_init(&is_held, 0, 0);
  for (;;) {
    pthread_t thread;
    pthread_create(&thread, NULL, serve, (void*)(intptr_t)accept(listener, NULL, NULL));
    pthread_detach(thread);
  }
}
