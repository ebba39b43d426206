// Functions whose first instructions the kernel refuses to probe, or gets wrong.

#include <stdio.h>

#define FUNCTION(name, code)                                                                  \
  __asm__(".pushsection .text; .globl " #name "; .type " #name ", @function;" #name ": " code \
          "; .size " #name ", . - " #name "; .popsection")

void increment(int* count);
FUNCTION(increment, "lock incl (%rdi); nop; ret");
int fetch_add(int* count, int amount);
FUNCTION(fetch_add, "lock xadd %esi, (%rdi); mov %esi, %eax; ret");
long bits_of(double value);
FUNCTION(bits_of, "vmovq %xmm0, %rax; ret");
void count_down(int rounds);
FUNCTION(count_down, "1: dec %edi; jnz 1b; ret");

int main(void) {
  int count = 0;
  increment(&count);
  count_down(fetch_add(&count, 1) + 2);
  if (__builtin_cpu_supports("avx")) printf("%lx\n", bits_of(count));
  return 0;
}
