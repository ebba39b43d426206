// Crashes in the way that the argument names.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

__attribute__((noinline)) void traced(char way) {
  uint8_t* const page = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(page + 4096, 4096, PROT_NONE);
  if (way == 's') __asm__ volatile("mov $0x10, %eax; addl $1, 8(%rax)");
  if (way == 'd') __asm__ volatile("xor %ecx, %ecx; div %ecx");
  if (way == 'u') __asm__ volatile("ud2");
  if (way == 'r') __asm__ volatile("mov $0x4141414141414141, %rax; push %rax; ret");
  if (way == 'c') __asm__ volatile("mov $0x4141414141414141, %rax; call *%rax");
  if (way == 'w') __asm__ volatile("mov $0x4141, %eax; mov %rax, 8(%rbp); leave; ret");
  if (way == 'f') __asm__ volatile("rep stosb" : : "D"(page + 4090), "c"(100), "a"(7));
  abort();
}

int main(int count, char** arguments) {
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  traced(arguments[1][0]);
}
