/* Sleeps once for each line of its input, or just once if it is given an argument. With SLEEPS_BY_INT_80, a
 * 64-bit program does so by the 32-bit call. */

#include <stdio.h>
#include <time.h>

static void sleep_briefly(void) {
#ifdef SLEEPS_BY_INT_80
  static const int time[2] = {0, 30000000};
  long number = 162;
  __asm__ volatile("int $0x80" : "+a"(number) : "b"(time), "c"(0) : "r8", "r9", "r10", "r11", "memory");
#else
  nanosleep(&(struct timespec){0, 30000000}, NULL);
#endif
}

int main(int count, char** arguments) {
  (void)arguments;
  do {
    sleep_briefly();
    puts("slept");
    fflush(stdout);
  } while (count == 1 && getchar() != EOF);
  return 0;
}
