/* The instructions of a tracepoint, for each architecture. */
#ifndef WEFT_DETAIL_MACHINE_H
#define WEFT_DETAIL_MACHINE_H

/* clang-format off */
#if defined(__x86_64__) && defined(__LP64__)

/* Sets %[enabled] from the enable word at `symbol`. */
#define WEFT_DETAIL_ASM_TEST(symbol) "{cmpq $0, " symbol "(%%rip)|cmp qword ptr [rip + " symbol "], 0}\n"
#define WEFT_DETAIL_ASM_TEST_OUTPUT "=@ccnz"
#define WEFT_DETAIL_ASM_ADDRESS(symbol) "{leaq " symbol "(%%rip), %[site]|lea %[site], [rip + " symbol "]}\n"
#define WEFT_DETAIL_ASM_POINTER ".8byte "
/* How a USDT note spells the word at `offset` from %[arguments]. */
#define WEFT_DETAIL_ASM_ARGUMENT(offset) offset "({|%%}%[arguments])"
#define WEFT_DETAIL_ASM_LANDING_PAD "endbr64\n"

#elif defined(__i386__)

#define WEFT_DETAIL_ASM_LOCATE(symbol, to) "call 989f\n989: popl " to "\naddl $" symbol " - 989b, " to "\n"
#define WEFT_DETAIL_ASM_TEST(symbol) \
  WEFT_DETAIL_ASM_LOCATE(symbol, "%[enabled]") \
  "cmpl $0, (%[enabled])\njne 988f\nmovl 4(%[enabled]), %[enabled]\n988:\n"
#define WEFT_DETAIL_ASM_TEST_OUTPUT "=r"
#define WEFT_DETAIL_ASM_ADDRESS(symbol) WEFT_DETAIL_ASM_LOCATE(symbol, "%[site]")
#define WEFT_DETAIL_ASM_POINTER ".4byte "
#define WEFT_DETAIL_ASM_ARGUMENT(offset) offset "(%[arguments])"
#define WEFT_DETAIL_ASM_LANDING_PAD "endbr32\n"

#elif defined(__aarch64__) && defined(__AARCH64EL__)

#define WEFT_DETAIL_ASM_TEST(symbol) \
  "adrp %[enabled], " symbol "\nldr %[enabled], [%[enabled], #:lo12:" symbol "]\n"
#define WEFT_DETAIL_ASM_TEST_OUTPUT "=r"
#define WEFT_DETAIL_ASM_ADDRESS(symbol) "adrp %[site], " symbol "\nadd %[site], %[site], #:lo12:" symbol "\n"
#define WEFT_DETAIL_ASM_POINTER ".8byte "
#define WEFT_DETAIL_ASM_ARGUMENT(offset) "[%[arguments], " offset "]"
#define WEFT_DETAIL_ASM_LANDING_PAD "hint 34\n" /* bti c */

#else
#error "weft's tracepoints support x86-64, x86 and little-endian aarch64; elsewhere, define WEFT_DISABLE"
#endif
/* clang-format on */

#endif
