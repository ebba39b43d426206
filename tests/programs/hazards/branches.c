// The transfers and operands that need rewriting.
#include "check.h"

long counter = 5;
long (*pointer)(void);
__thread long (*thread_pointer)(void);
char buffer[4000];

long seven(void), counted(void), popping(void), relative(void), repeated(void), own_address(void);
long through_r11(void), redirected(void), indirect(void);

FUNCTION(seven, "mov $7, %eax; ret");
FUNCTION(counted,
         "xor %eax, %eax; mov $5, %ecx; 1: inc %eax; loop 1b; jrcxz 2f; ud2;"
         "2: mov $9, %ecx; 3: inc %eax; cmp $8, %eax; loopne 3b; jrcxz 4f;"
         "movabs $1 << 32, %rcx; jecxz 5f; 4: ud2; 5: ret");
FUNCTION(popping, "push $30; push $12; call 1f; ret; 1: mov 8(%rsp), %rax; add 16(%rsp), %rax; ret $16");
FUNCTION(relative,
         "mov $3, %esi; mov $4, %edi; addq $0x100, counter(%rip); imul $2, counter(%rip), %rax;"
         "add %rsi, counter(%rip); mov counter(%rip), %ah; pushq counter(%rip); popq counter(%rip);"
         "mov counter(%rip), %r11; lea counter(%rip), %edx; lea counter(%rip), %r9; cmp %edx, %r9d; jne 1f;"
         "movq counter(%rip), %xmm0; movq %xmm0, %rax; add %r11, %rax; add %rsi, %rax; add %rdi, %rax; ret; "
         "1: ud2");
FUNCTION(
    repeated,
    "lea buffer(%rip), %rdi; mov $3000, %ecx; mov $1, %al; rep stosb; rep stosb;"
    "lea buffer(%rip), %rdi; mov $-1, %rcx; xor %eax, %eax; repne scasb; not %rcx; mov %rcx, %rax; rep ret");
FUNCTION(own_address, "call 1f; 1: pop %rax; sub $5, %rax; ret");
FUNCTION(
    through_r11,
    "lea seven(%rip), %r11; mov $1, %r10d; mov $2, %ecx; call *%r11; add %r10, %rax; add %rcx, %rax;"
    "mov %rax, %rdx; lea pointer(%rip), %r11; xor %r10d, %r10d; call *(%r11, %r10, 8); add %rdx, %rax; ret");
FUNCTION(redirected, "call 1f; ud2; 2: mov $3, %eax; ret; 1: lea 2b(%rip), %rax; mov %rax, (%rsp); ret");
FUNCTION(indirect,
         "pushq pointer(%rip); call *(%rsp); pop %rdx; call *%fs:thread_pointer@tpoff;"
         "lea 1f(%rip), %rcx; notrack jmp *%rcx; ud2; 1: .byte 0xf2; jmp *pointer(%rip)");

KEPT void traced(void) {
  CHECK(counted() == 8);
  CHECK(popping() == 42);
  CHECK(relative() == 2 * 0x108 + 7);
  CHECK(repeated() == 3001);
  CHECK(own_address() == (long)own_address);
  CHECK(through_r11() == 17);
  CHECK(redirected() == 3);
  CHECK(indirect() == 7);
}

int main(void) {
  pointer = thread_pointer = seven;
  traced();
}
