/* Copies an array in pieces of many sizes, among a timer's signals. Prints both addresses. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>

enum { SIZE = 4 << 20 };
static char source[SIZE], destination[SIZE];

static void ignore(int number) { (void)number; }

__attribute__((noinline)) void copy(void) {
  static const long sizes[] = {0, 1, 231, 232, 233, 4096, 30000, 65535, 65536, 100};
  char *from = source, *to = destination;
  for (int piece = 0; to != destination + SIZE; ++piece) {
    long count = sizes[piece % 10];
    if (count > destination + SIZE - to) count = destination + SIZE - to;
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(count) : : "memory");
  }
}

int main(void) {
  for (int index = 0; index < SIZE; ++index) source[index] = (char)(index % 251);
  signal(SIGALRM, ignore);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 3000}, {0, 3000}}, NULL);
  copy();
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
  printf("%p %p\n", (void*)source, (void*)destination);
  return memcmp(source, destination, SIZE) != 0;
}
