// A handler sees the original address and registers of a fault, and can skip or repeat the instruction.
#include <sys/mman.h>

#include "check.h"

__attribute__((aligned(4096))) long page[512];
extern char at_load[], at_store[], at_call[], at_divide[], at_invalid[], after_trap[];
void load(void), store(void), call(void), divide(void), invalid(void), trap(void), nowhere(void);

#define MARK "mov $1, %ecx; mov $2, %esi; mov $3, %r10d; mov $4, %r11d; stc;"
FUNCTION(load, MARK "xor %eax, %eax; stc; at_load: mov (%rax), %r11; ret");
FUNCTION(store, MARK "at_store: addq $9, page(%rip); ret");
FUNCTION(call, MARK "mov $0, %eax; at_call: call *8(%rax); ret");
FUNCTION(divide, MARK "mov $0, %edi; at_divide: div %rdi; ret");
FUNCTION(invalid, MARK "at_invalid: ud2; nop; ret");
FUNCTION(trap, MARK "int3; after_trap: ret");
FUNCTION(nowhere, MARK "mov $64, %eax; call *%rax; ret");

static struct {
  void (*cause)(void);
  int signal;
  char* ip;
  void* address;
  int skipped_bytes;
} const *expected, cases[] = {
                       {load, SIGSEGV, at_load, NULL, 3},
                       {store, SIGSEGV, at_store, page, 0},
                       {call, SIGSEGV, at_call, (void*)8, 3},
                       {divide, SIGFPE, at_divide, at_divide, 3},
                       {invalid, SIGILL, at_invalid, at_invalid, 3},
                       {trap, SIGTRAP, after_trap, NULL, 0},
                       {nowhere, SIGSEGV, (char*)64, (void*)64, 0},
};
static int handled;

KEPT static void on_fault(int signal, siginfo_t* info, void* context) {
  greg_t* const registers = ((ucontext_t*)context)->uc_mcontext.gregs;
  CHECK(signal == expected->signal && registers[REG_RIP] == (greg_t)expected->ip &&
        info->si_addr == expected->address);
  CHECK(registers[REG_RCX] == 1 && registers[REG_RSI] == 2 && registers[REG_R10] == 3 &&
        registers[REG_R11] == 4);
  CHECK((registers[REG_EFL] & 0x101) == 1);
  registers[REG_RIP] += expected->skipped_bytes;
  if (expected->cause == store) mprotect(page, sizeof page, PROT_READ | PROT_WRITE);
  if (expected->cause == nowhere) {
    registers[REG_RIP] = *(greg_t*)registers[REG_RSP];
    registers[REG_RSP] += 8;
  }
  ++handled;
}

KEPT void traced(void) {
  for (int round = 0; round < 2; ++round) {
    mprotect(page, sizeof page, PROT_READ);
    for (expected = cases; expected != cases + 7; ++expected) expected->cause();
  }
}

int main(void) {
  const int signals[] = {SIGSEGV, SIGFPE, SIGILL, SIGTRAP};
  for (int index = 0; index < 4; ++index) handle(signals[index], on_fault, 0);
  traced();
  CHECK(handled == 14 && page[0] == 18);
}
