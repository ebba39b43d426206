// printf, malloc and memcpy, each bound lazily on its first call.
#include "check.h"

KEPT void traced(size_t size) {
  char* const text = calloc(2, size);
  CHECK(text != NULL);
  memset(text, 'a', size);
  memcpy(text + size, text, size - 1);
  printf("%zu %.1f\n", strlen(text), (double)size / 8);
  free(text);
}

int main(int count, char** arguments) { traced(5000 * (size_t)count); }
