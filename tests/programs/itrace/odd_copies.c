/* Copies that are too long for translated code to log. */
#include <sys/mman.h>

#include "../hazards/check.h"

enum { SIZE = 70000 };
unsigned char source[SIZE], destination[SIZE];

void copy(void);
FUNCTION(copy, "lea source(%rip), %rsi; lea destination(%rip), %rdi; mov $70000, %ecx; rep movsb; ret");

/* The copy's last two bytes turn its own instruction into `add al, 16`. */
KEPT int overwrite(void) {
  unsigned char* const pages =
      mmap(NULL, SIZE + 3, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  unsigned char* const code = pages + SIZE - 4;
  memcpy(code, "\x31\xc0\xf3\xa4\x04\x01\xc3", 7); /* xor eax, eax;  rep movsb;  add al, 1;  ret */
  memcpy(source + SIZE - 2, "\x04\x10", 2);
  return ((int (*)(void*, void*, long, long))code)(pages, source, 0, SIZE);
}

int main(void) {
  copy();
  printf("%d\n", overwrite());
}
