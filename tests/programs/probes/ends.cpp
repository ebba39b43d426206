// Functions that end in every way that they can. It prints the name and result of each call that returns.

#include <unistd.h>

#include <cstdio>
#include <initializer_list>

#ifdef __clang__
#define UNTOUCHED [[gnu::noinline]]
#else
#define UNTOUCHED [[gnu::noipa]]
#endif
#define FUNCTION(name, code)                                                                  \
  int name(int);                                                                              \
  __asm__(".pushsection .text; .globl " #name "; .type " #name ", @function;" #name ": " code \
          "; "                                                                                \
          ".size " #name ", . - " #name "; .popsection")
#define SHOW(name, value) std::printf(#name " %d\n", name(zero + (value)))

using Handler = int (*)(int);
volatile int zero = 0;

extern "C" {

UNTOUCHED int slow(int value) { return usleep(20'000) + value * 2; }
UNTOUCHED int check(int value) { return value > 5 ? throw value : value * 3; }
volatile Handler chosen = slow;

UNTOUCHED int to_slow(int value) { return slow(value + 1); }
UNTOUCHED int to_to_slow(int value) { return to_slow(value); }
UNTOUCHED int to_check(int value) { return check(value + 1); }
UNTOUCHED int to_chosen(int value) { return chosen(value + 2); }
UNTOUCHED int to_library(int value) { return usleep(value); }
UNTOUCHED int to_unknown(int value) { return chosen(value + 3); }
UNTOUCHED int maybe_to_slow(int value) { return value > 3 ? slow(value) : 1; }

UNTOUCHED int by_table(int value) {
  switch (value) {
    case 0:
      return zero + 11;
    case 1:
      return zero ^ 23;
    case 2:
      return zero - 5;
    case 3:
      return check(value);
    case 4:
      return (zero + 3) * 7;
    case 5:
      return zero | 64;
    default:
      return -1;
  }
}

UNTOUCHED int by_label(int value) {
  static const void* const labels[] = {&&even, &&odd};
  goto* labels[value & 1];
even:
  return zero + 40;
odd:
  return zero * 3 + 41;
}

[[gnu::cold]] UNTOUCHED int complain(int value) { return zero - value; }
UNTOUCHED int with_cold_part(int value) {
  if (value > 2) return complain(value) * complain(value + 1) + 1;
  return value;
}

UNTOUCHED int catches(int value) {
  try {
    return check(value) + 1;
  } catch (int thrown) {
    return -thrown;
  }
}

FUNCTION(only_returns, "ret");
FUNCTION(with_prefix, "lea 1(%rdi), %eax; repz ret");
FUNCTION(if_negative, "test %edi, %edi; js check; mov $77, %eax; ret");
FUNCTION(loops, "1: sub $2, %edi; jg 1b; mov %edi, %eax; ret");
FUNCTION(by_sum, "lea slow-9(%rip), %rax; mov $9, %ecx; add %rcx, %rax; jmp *%rax");
FUNCTION(ping, "dec %edi; jg pong; mov $5, %eax; ret");
FUNCTION(pong, "dec %edi; jmp ping");
// Each of these has bytes that read as a return, and gives another result if one gets a breakpoint.
FUNCTION(with_data, "jmp 2f; 1: .long 0x00c3c3c3; 2: mov 1b(%rip), %eax; ret");
FUNCTION(calls_over_data, "call 1f; .long 0x00c3c3c3; 1: pop %rax; mov (%rax), %eax; ret");
FUNCTION(data_after_abort,
         "mov 1f(%rip), %eax; test %eax, %eax; jz 2f; ret; 2: call abort@PLT; 1: .long 0xc3");
FUNCTION(table_in_code,
         "lea 1f(%rip), %rcx; mov %edi, %edi; movslq (%rcx,%rdi,4), %rax; add %rcx, %rax; jmp *%rax;"
         "1: .long 2f - 1b, 3f - 1b; 2: mov $8, %eax; ret; .org 1b + 0xc3, 0x90; 3: mov $9, %eax; ret");
}

namespace {

/// Every handler is called by one instruction, with one stack pointer.
UNTOUCHED void dispatch(const char* name, Handler handler, int value) {
  try {
    const int result = handler(value);
    if (name != nullptr) std::printf("%s %d\n", name, result);
  } catch (int) {
    std::fputs("caught\n", stderr);
  }
}

}  // namespace

int main() {
  SHOW(to_slow, 1);
  SHOW(to_to_slow, 2);
  SHOW(to_chosen, 3);
  SHOW(to_library, 20'000);
  dispatch("to_unknown", to_unknown, 4);
  dispatch("to_check", to_check, 1);
  dispatch("to_check", to_check, 9);
  dispatch(nullptr, check, 2);
  for (int value = 0; value < zero + 7; ++value) SHOW(by_table, value);
  for (const int value : {0, 1}) SHOW(by_label, value);
  for (const int value : {0, 1}) SHOW(table_in_code, value);
  for (const int value : {1, 7}) SHOW(maybe_to_slow, value);
  for (const int value : {1, 7}) SHOW(with_cold_part, value);
  for (const int value : {1, 7}) SHOW(catches, value);
  for (const int value : {1, -7}) SHOW(if_negative, value);
  for (const int value : {9, 4}) SHOW(loops, value);
  only_returns(0);
  SHOW(by_sum, 9);
  SHOW(ping, 9);
  SHOW(with_prefix, 1);
  SHOW(with_data, 0);
  SHOW(calls_over_data, 0);
  SHOW(data_after_abort, 0);
}
