// Code that is generated, rewritten in four ways, unmapped and replaced.
#include <sys/mman.h>

#include "check.h"

typedef int (*Code)(void);
int patched(void);
FUNCTION(patched, "mov $1, %eax; ret");

static Code write_code(unsigned char* place, unsigned char result) {
  place[0] = 0xb8;
  *(volatile int*)(place + 1) = result;
  place[5] = 0xc3;
  return (Code)place;
}

static unsigned char* map(void* place, int protection, int flags, int file) {
  void* const memory = mmap(place, 4096, protection, flags, file, 0);
  CHECK(memory != MAP_FAILED);
  return memory;
}

KEPT void traced(int file) {
  const int all = PROT_READ | PROT_WRITE | PROT_EXEC;
  unsigned char* const page = map(NULL, all, MAP_PRIVATE | MAP_ANONYMOUS, -1);
  for (int value = 1; value < 4; ++value) CHECK(write_code(page, value)() == value);

  // mov byte [rip + 1], 9, which changes the next instruction.
  static const unsigned char changes_next[] = {0xc6, 0x05, 1, 0, 0, 0, 9};
  for (size_t index = 0; index < sizeof changes_next; ++index) page[64 + index] = changes_next[index];
  write_code(page + 64 + sizeof changes_next, 0);
  CHECK(((Code)(page + 64))() == 9);

  for (int value = 10; value < 13; ++value) {
    munmap(page, 4096);
    const Code code =
        write_code(map(page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1), value);
    mprotect(page, 4096, PROT_READ | PROT_EXEC);
    CHECK(code() == value);
  }

  unsigned char* const writable = map(NULL, PROT_READ | PROT_WRITE, MAP_SHARED, file);
  const Code alias = (Code)map(NULL, PROT_READ | PROT_EXEC, MAP_SHARED, file);
  for (int value = 20; value < 23; ++value) CHECK(write_code(writable, value) && alias() == value);

  void* const text = (void*)((uintptr_t)patched & -4096);
  for (int value = 1; value < 4; ++value) {
    CHECK(patched() == value && mprotect(text, 8192, all) == 0);
    write_code((unsigned char*)patched, value + 1);
    mprotect(text, 4096, PROT_READ | PROT_EXEC);
  }
}

int main(void) {
  const int file = memfd_create("code", 0);
  CHECK(ftruncate(file, 4096) == 0);
  traced(file);
}
