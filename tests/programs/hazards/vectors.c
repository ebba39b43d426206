// Vector, mask and x87 state survive new translations, system calls and, with an argument, full logs.
#include "check.h"

#define EACH(numbers, text) ".irp n," numbers "\n" text "\n.endr\n"
#define LOW "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15"
#define ALL LOW ",16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"
#define WORK \
  "fld1; 1: test $1, %dil; jz 2f; nop; 2: dec %rdi; jnz 1b; mov $39, %eax; syscall; fistpl x87(%rip)\n"

unsigned char before[2048], after[2048];
int x87;
void with_sse(long), with_avx(long), with_avx512(long);

FUNCTION(with_sse, EACH(LOW, "movups before+16*\\n(%rip), %xmm\\n")
                       WORK EACH(LOW, "movups %xmm\\n, after+16*\\n(%rip)") "ret");
FUNCTION(with_avx, EACH(LOW, "vmovups before+32*\\n(%rip), %ymm\\n")
                       WORK EACH(LOW, "vmovups %ymm\\n, after+32*\\n(%rip)") "ret");
FUNCTION(with_avx512, "kxnorw %k1, %k1, %k1\n" EACH(ALL, "vmovups before+64*\\n(%rip), %zmm\\n")
                          WORK EACH(ALL, "vmovups %zmm\\n, after+64*\\n(%rip){%k1}") "ret");

KEPT void traced(void (*work)(long), long rounds) { work(rounds); }

static void try(void (*work)(long), size_t size, long rounds) {
  memset(after, 0, sizeof after);
  x87 = 0;
  traced(work, rounds);
  CHECK(memcmp(before, after, size) == 0 && x87 == 1);
}

int main(int count, char** arguments) {
  const long rounds = count > 1 ? atol(arguments[1]) : 5;
  for (size_t index = 0; index < sizeof before; ++index)
    before[index] = (unsigned char)(index * 7 + index / 256);
  try(with_sse, 256, rounds);
  if (__builtin_cpu_supports("avx")) try(with_avx, 512, rounds);
  if (__builtin_cpu_supports("avx512f")) try(with_avx512, 2048, rounds);
}
