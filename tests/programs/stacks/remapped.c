// Replaces a page of its code by a copy, as loaders of huge pages do, and reaches lseek(-1) through it.
// run(HOW): "anonymous", "file" for a copy in a memfd, or "other" for other code in its place.
// After "ready" it waits for a line, and at the end for the end of its input.

#define _GNU_SOURCE
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static volatile int sink;
extern char __start_hot[] __attribute__((visibility("hidden")));

static __attribute__((noinline)) void mark(void) { sink = (int)lseek(-1, 0, SEEK_SET); }

static __attribute__((noinline, section("hot"), aligned(4096))) void hot_leaf(void) {
  mark();
  ++sink;
}

static __attribute__((noinline, section("hot"))) void hot_outer(void) {
  hot_leaf();
  ++sink;
}
__asm__(".section hot,\"ax\"\n.subsection 9\n.balign 4096\n.text");

int run(const char* how) {
  static char copy[4096];
  // push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret
  static const char other[] = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3";
  const int is_other = strcmp(how, "other") == 0;
  const int file = strcmp(how, "file") == 0 ? memfd_create("copy", 0) : -1;
  memcpy(copy, is_other ? other : __start_hot, is_other ? sizeof other : sizeof copy);
  if (file >= 0 && ftruncate(file, sizeof copy) != 0) return 1;
  mmap(__start_hot, sizeof copy, PROT_READ | PROT_WRITE | PROT_EXEC,
       MAP_FIXED | (file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED), file, 0);
  memcpy(__start_hot, copy, sizeof copy);
  mprotect(__start_hot, sizeof copy, PROT_READ | PROT_EXEC);
  puts("ready");
  fflush(stdout);
  getchar();
  if (is_other) {
    ((void (*)(void (*)(void)))__start_hot)(mark);
  } else {
    hot_outer();
  }
  while (getchar() != EOF) {
  }
  return 0;
}

#ifndef IS_LIBRARY
int main(int count, char** words) { return count != 2 || run(words[1]) != 0; }
#endif
