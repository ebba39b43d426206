/* Fills fresh memory with one instruction, which a timer's signals interrupt. Prints its address. */
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

enum { SIZE = 64 << 20 };
static char memory[SIZE];

static void ignore(int number) { (void)number; }

__attribute__((noinline)) void fill(void) {
  char* place = memory;
  long count = SIZE / 4;
  __asm__ volatile("rep stosl" : "+D"(place), "+c"(count) : "a"(0x04030201) : "memory");
}

int main(void) {
  signal(SIGALRM, ignore);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 3000}, {0, 3000}}, NULL);
  fill();
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
  printf("%p\n", (void*)memory);
  return memory[SIZE - 1] != 4;
}
