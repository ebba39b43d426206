/* The least that any tracer could do: read the counter and store 18 bytes, in memory that stays in the cache.
 */
#include <stdint.h>
#include <string.h>

#include "workload.h"

struct __attribute__((packed)) record {
  uint16_t id;
  uint64_t time;
  int32_t index;
  int32_t count;
};

enum { record_count = 1024 };

void emit_integers(int count) {
  struct record records[record_count];
  for (int index = 0; index < count; ++index) {
    records[index & (record_count - 1)] = (struct record){1, __builtin_ia32_rdtsc(), index, count};
    __asm__ __volatile__("" : : "r"(records) : "memory");
  }
}

void emit_strings(int count, const char* text) {
  (void)text;
  emit_integers(count);
}
