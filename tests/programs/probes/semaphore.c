// A USDT probe with a semaphore, as <sys/sdt.h> makes one. For each line of its input, and once at the end,
// it fires the probe if that is on and prints the semaphore.

#include <stdio.h>

__attribute__((section(".probes"), visibility("hidden"))) volatile unsigned short shop_order_semaphore;

int serve(void) {
  for (int number = 0, letter = 0; letter != EOF; ++number) {
    letter = getchar();
    if (shop_order_semaphore != 0) {
      __asm__ volatile(
          "1: nop; .pushsection .note.stapsdt, \"\", @note; .balign 4; .long 8, 3f - 2f, 3; .asciz "
          "\"stapsdt\";"
          "2: .quad 1b, 0, shop_order_semaphore; .asciz \"shop\", \"order\", \"-4@%0\"; 3: .balign 4; "
          ".popsection"
          :
          : "r"(number));
    }
    printf("%d\n", shop_order_semaphore);
    fflush(stdout);
  }
  return 0;
}
