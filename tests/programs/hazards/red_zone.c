// Flags, borrowed registers and the memory below the stack pointer survive every kind of block ending.
#include "check.h"

#define ENDINGS "jmp 2f; 2: jc 3f; 3: jnc 4f; 4: lea 5f(%rip), %rax; jmp *%rax; 5: mov word(%rip), %rax;"

long word;
long red_zone(void), flags_after(long), system_call(void);

FUNCTION(
    red_zone,
    "mov $16, %ecx; 1: mov %rcx, -136(%rsp, %rcx, 8); loop 1b; mov $100, %r10d; mov $1000, %r11d;" ENDINGS
    "lea (%r10, %r11), %rax; mov $16, %cl; 6: add -136(%rsp, %rcx, 8), %rax; loop 6b; ret");
FUNCTION(flags_after,
         "push %rdi; popf;" ENDINGS "call 6f; mov $39, %eax; syscall; pushf; pop %rax; cld; ret; 6: ret");
FUNCTION(system_call,
         "mov $39, %eax; pushf; pop %rdx; syscall; 1: lea 1b(%rip), %rax; xor %rcx, %rax; xor %r11, %rdx; or "
         "%rdx, %rax; ret");

KEPT void traced(void) {
  CHECK(red_zone() == 1100 + 136);
  // Carry, parity, adjust, zero, sign, direction and overflow; and never the trap flag.
  for (long flag = 1; flag <= 0x800; flag *= 2) CHECK((flags_after(flag & 0xcd5) & 0xdd5) == (flag & 0xcd5));
  CHECK(system_call() == 0);
}

int main(void) { traced(); }
