// Accesses whose addresses and values the test knows. The argument names the function to run.
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <unistd.h>

/// One page, with none after it. Byte N starts as N.
uint8_t* page;

__attribute__((noinline)) void masks(void) {
  static const int32_t signs[8] = {-1, -1, 0, -1}, indexes[8] = {3, -1, 0, 2};
  __asm__ volatile(
      "vmovdqu %1, %%ymm1; vmovdqu %2, %%ymm2;"
      "vmaskmovps 4080(%0), %%ymm1, %%ymm0; vpmaskmovd %%ymm0, %%ymm1, 32(%0);"
      "vpgatherdd %%ymm1, 16(%0, %%ymm2, 4), %%ymm3;"
      "vmovdqu %1, %%xmm1; maskmovdqu %%xmm1, %%xmm2; vmovdqu 64(%0), %%ymm0; vzeroupper"
      :
      : "D"(page), "m"(signs), "m"(indexes)
      : "memory", "xmm0", "xmm1", "xmm2", "xmm3");
}

__attribute__((noinline, target("avx512f,avx512bw"))) void mask_registers(void) {
  static const int32_t indexes[16] = {3, -1, 0, 2};
  __asm__ volatile(
      "mov $0xb, %%eax; kmovq %%rax, %%k1; vmovdqu32 %1, %%zmm18;"
      "vmovdqu32 4080(%0), %%zmm17%{%%k1%}%{z%}; vmovdqu8 %%zmm17, 4092(%0)%{%%k1%};"
      "vpcompressd %%zmm17, 32(%0)%{%%k1%}; vpscatterdd %%zmm17, 16(%0, %%zmm18, 4)%{%%k1%}"
      :
      : "D"(page), "m"(indexes)
      : "memory", "rax", "k1", "xmm17", "xmm18");
}

__attribute__((noinline)) void system_calls(void) {
  int ends[2];
  socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
  write(ends[1], "abcdefghij", 10);
  poll(memcpy(page + 64, &(struct pollfd){ends[0], POLLIN}, 8), 1, 0);
  read(ends[0], page, 3);
  readv(ends[0], (struct iovec[]){{page + 8, 2}, {page + 16, 1}}, 2);
  recvmsg(ends[0], &(struct msghdr){.msg_iov = &(struct iovec){page + 24, 100}, .msg_iovlen = 1}, 0);
  read(-1, page, 3);
  fstat(ends[0], (struct stat*)(page + 128));
}

static void on_tick(int signal) {}

/// Signals arrive at every place in the code that logs these accesses.
__attribute__((noinline)) void interrupted(void) {
  signal(SIGALRM, on_tick);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
  for (int round = 0; round < 3000000; ++round) {
    __asm__ volatile(
        "addq $3, (%0); mov (%0), %%r11; movups (%0), %%xmm0; movups %%xmm0, 16(%0); cmp %%r11, 16(%0)"
        :
        : "r"(page)
        : "memory", "r11", "xmm0");
  }
  setitimer(ITIMER_REAL, &(struct itimerval){}, NULL);
}

__attribute__((noinline)) void* count(void* unused) {
  for (int round = 0; round < 200; ++round) {
    long one = 1;
    __asm__ volatile("lock xadd %0, %1" : "+r"(one), "+m"(*(long*)page));
  }
  return NULL;
}

void threads(void) {
  pthread_t others[2];
  *(long*)page = 0;
  for (int index = 0; index < 2; ++index) pthread_create(&others[index], NULL, count, NULL);
  count(NULL);
  for (int index = 0; index < 2; ++index) pthread_join(others[index], NULL);
}

int main(int count, char** arguments) {
  page = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(page + 4096, 4096, PROT_NONE);
  for (int index = 0; index < 4096; ++index) page[index] = index;
  printf("%p\n", page);
#define RUN(name) \
  if (strcmp(arguments[1], #name) == 0) name()
  RUN(masks);
  RUN(mask_registers);
  RUN(system_calls);
  RUN(interrupted);
  RUN(threads);
}
