// workload MISTAKE ROUNDS: makes a mistake, sorts and allocates for that many rounds, and then crashes of it.

#include <stdlib.h>
#include <string.h>

enum { ITEMS = 1000 };

struct record {
  char name[8];
  long* count;  // glibc writes a random number here when it frees the block.
  char notes[200];
};

static struct record* volatile record;
static struct record* volatile copy;
static long count;

static int compare(const void* one, const void* other) {
  return strcmp(*(char* const*)one, *(char* const*)other);
}

static void work(unsigned seed) {
  char* items[ITEMS];
  for (int index = 0; index < ITEMS; ++index) {
    items[index] = calloc(1, 32);
    for (int at = 0; at < 8; ++at) items[index][at] = (char)('a' + rand_r(&seed) % 26);
  }
  qsort((void*)items, ITEMS, sizeof items[0], compare);
  for (int index = 0; index < ITEMS; ++index) free(items[index]);
}

int main(int argument_count, char** arguments) {
  if (argument_count != 3) return 2;
  record = calloc(1, sizeof *record);
  record->count = &count;
  if (strcmp(arguments[1], "overflow") == 0) {
    memset(record->name, 'A', strlen(arguments[1]) * 2);
  } else {
    free(record);
  }
  for (long round = strtol(arguments[2], NULL, 10); round > 0; --round) {
    work((unsigned)round);
    // The pointer moves in every round, so no part of the history can be passed over.
    if (strcmp(arguments[1], "moving") == 0) record = copy = record;
  }
  return (int)*record->count;
}
