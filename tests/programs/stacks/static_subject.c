#include <unistd.h>

#include <weft/trace.h>

__attribute__((noinline)) static int mark(void) {
  WEFT_EVENT(subject, mark, (tag, 1));
  return lseek(-1, 0, SEEK_SET) == 0;
}

int main(void) { return mark() * 2; }
