// After a byte of input, waits in several ways, and prints how each wait ended.
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

static void report(long result) { puts(result == -1 && errno == EINTR ? "EINTR" : "no EINTR"); }

__attribute__((noinline)) void* traced(void* timeout_ms) {
  struct epoll_event event;
  report(epoll_wait(epoll_create1(0), &event, 1, (long)timeout_ms));
  return NULL;
}

__attribute__((noinline)) void afterwards(void) { puts("done"); }

int main(void) {
  char byte;
  setlinebuf(stdout);
  puts("ready");
  read(0, &byte, 1);
  pthread_t other;
  pthread_create(&other, NULL, traced, (void*)-1);
  traced((void*)60000);
  pthread_join(other, NULL);

  int ends[2];
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
  setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_sec = 60}, sizeof(struct timeval));
  report(read(ends[0], &byte, 1));
  report(read(0, &byte, 1));
  afterwards();
}
