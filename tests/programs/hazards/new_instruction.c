// An instruction that the decoder does not know. Where the CPU does not either, a handler skips it.
#include "check.h"

// vpdpbssd xmm0, xmm0, xmm0
void novel(void);
FUNCTION(novel, "nop; .byte 0xc4, 0xe2, 0x7b, 0x50, 0xc0; nop; ret");

KEPT static void on_illegal(int signal, siginfo_t* info, void* context) {
  CHECK(info->si_addr == (char*)novel + 1);
  ((ucontext_t*)context)->uc_mcontext.gregs[REG_RIP] += 5;
}

KEPT void traced(void) { novel(); }

int main(void) {
  handle(SIGILL, on_illegal, 0);
  traced();
}
