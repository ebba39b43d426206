// Generates more code than the translator's cache holds, and runs all of it twice. It prints its result, and
// how many MiB of the cache have been written.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { LOADS = 100 };

static unsigned char* at;

static void emit(const void* bytes, size_t size) { at = mempcpy(at, bytes, size); }

// The cache is the only executable mapping of a memfd.
static size_t cache_mebibytes(void) {
  static unsigned char is_resident[1 << 16];
  FILE* const maps = fopen("/proc/self/maps", "r");
  size_t pages = 0;
  for (char line[512]; fgets(line, sizeof line, maps) != NULL;) {
    uintptr_t begin, end;
    if (strstr(line, "r-xs") == NULL || sscanf(line, "%lx-%lx", &begin, &end) != 2) continue;
    if (end - begin > 4096 * sizeof is_resident || mincore((void*)begin, end - begin, is_resident) != 0)
      abort();
    for (size_t page = 0; page < (end - begin) / 4096; ++page) pages += is_resident[page] & 1;
  }
  return pages / 256;
}

__attribute__((noinline)) uint64_t traced(uint64_t (*code)(uint64_t)) { return code(code(0)); }

int main(int count, char** words) {
  const uint32_t pieces = atoi(words[1]);
  unsigned char* const code = mmap(NULL, (pieces + 1) * 1024UL, PROT_READ | PROT_WRITE | PROT_EXEC,
                                   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  at = code;
  emit("\x48\x89\xf8", 3);  // mov rax, rdi
  for (uint32_t piece = 0; piece < pieces; ++piece) {
    emit("\xe8\x05\x00\x00\x00", 5);  // call the function after the jump
    emit("\xe9", 1);                  // jump over it
    emit(&(uint32_t){9 + 10 * LOADS}, 4);
    emit("\x48\x8d\x84\x40", 4);  // lea rax, [3 * rax + piece]
    emit(&piece, 4);
    for (int load = 0; load < LOADS; ++load)
      emit(
          "\x48\xb9"
          "constant",
          10);  // mov rcx, ...
    emit("\xc3", 1);
  }
  emit("\xc3", 1);
  const uint64_t result = traced((void*)code);
  printf("%lu %zu\n", result, cache_mebibytes());
}
