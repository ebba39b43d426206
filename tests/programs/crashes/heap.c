// Crashes that are about mappings and objects on the heap; the first argument picks one. A comment names each
// line that a test looks for.

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define APART __attribute__((noinline))

typedef struct {
  char name[16];
  long* count;
} entry;

struct table {
  entry* entries;
  char* text;
  long numbers[2];
  void (*done)(void);
};

long one = 1;
volatile size_t length = 24;
volatile long sink;
void* volatile kept;
char input[] = "0123456789abcdefGHIJKLMNOPQRSTUVWXYZ0123456789";

APART char* map(size_t size) {
  kept = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);  // mmap
  return kept;
}

APART void* unmap(void* pages) {
  sink = munmap(pages, 8192);  // munmap
  return NULL;
}

void unmapped(void) {
  volatile char* const pages = map(8192);
  unmap((void*)pages);
  sink = pages[5000];  // use
}

void unmapped_meanwhile(void) {
  volatile char* const pages = map(8192);
  pthread_t thread;
  pthread_create(&thread, NULL, unmap, (void*)pages);
  for (;;) sink = *pages;  // use
}

// The pointer was never one to the pages that it runs into.
void run_into_hole(void) {
  volatile char* at = map(3 * 4096);
  unmap((char*)at + 4096);
  for (;; ++at) *at = 1;
}

void protected_page(void) {
  volatile char* const page = map(4096);
  mprotect((void*)page, 4096, PROT_READ);
  *page = 1;
}

void unloaded(void) {
  void* const library = dlopen("libm.so.6", RTLD_NOW);  // dlopen
  int (*const rounding)(void) = dlsym(library, "fegetround");
  dlclose(library);   // dlclose
  sink = rounding();  // use
}

// The page after the block is taken, so mremap has to move it.
APART void* grow(void* block) {
  void* const end = (char*)block - 16 + (1 << 20) + 4096;
  mmap(end, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
  kept = realloc(block, 16 << 20);  // realloc
  return kept;
}

void stale_after_remap(void) {
  volatile char* const block = malloc(1 << 20);  // malloc
  grow((void*)block);
  sink = block[5000];  // use
}

APART long count_of(entry* of) { return *of->count; }

void value_through_remap(void) {
  entry* const entries = malloc(1 << 20);
  entries[1000].count = (long*)length;  // early
  sink = count_of((entry*)grow(entries) + 1000);
}

void large_double_free(void) {
  kept = malloc(1 << 20);  // malloc
  free(kept);              // free
  free(kept);              // use
  sink = 0;
}

// Optimised, this jumps to free, with another argument than its own.
APART void free_text(struct table* table) { free(table->text); }  // member

void double_free_by_jump(void) {
  static struct table table;
  kept = table.text = malloc(8);  // malloc
  free(kept);                     // free
  free_text(kept = &table);
  sink = 0;
}

void inner_free(void) {
  kept = (char*)calloc(1, 64) + 16;
  free(kept);
  sink = 0;
}

// strcpy adds a length to its pointer, and the history does not show that length.
void copy_after_free(void) {
  char* volatile first = malloc(2000);  // malloc
  char* volatile second = malloc(2000);
  kept = malloc(1);
  free(first);                    // free
  strcpy(first, input + length);  // use
  free(second);
  sink = 0;
}

APART struct table* new_table(void) {
  struct table* const table = calloc(1, sizeof *table);
  kept = table->entries = calloc(4, sizeof(entry));
  table->text = getenv("NO_SUCH_VARIABLE");  // getenv
  return table;
}

void overflow_of_member(void) {
  entry* const entries = new_table()->entries;
  entries[2].count = &one;
  memcpy(entries[2].name, input, length);
  sink = count_of(&entries[2]);
}

void overflow_into_next_block(void) {
  char* const text = malloc(8);  // small
  entry* const next = malloc(sizeof *next);
  next->count = &one;
  kept = next;
  kept = text;
  memset(kept, 'x', 32 + length);
  sink = count_of(next);
}

APART void fill(struct table* table) {
  for (size_t index = 0; index <= length / 12; ++index) table->numbers[index] = 8 * index;
  table->done();
  sink = 0;
}
void off_by_one(void) { fill(new_table()); }

// The pointer and the index are both 0.
APART void add_up(struct table* table) {
  for (size_t index = 0; index < length; ++index) sink = sink + table->text[index];
}
void null_with_index(void) { add_up(new_table()); }

void half_a_pointer(void) {
  volatile int half = (int)(long)malloc(8);
  sink = *(long*)(long)half;
}

APART void leave_something(void) {
  volatile long old[64];
  for (int index = 0; index < 64; ++index) old[index] = 1;
}

APART void overflow_of_local(void) {
  entry local;
  memcpy(local.name, input, length);
  sink = count_of(&local);
}

void reused_frame(void) {
  leave_something();
  overflow_of_local();
  sink = 0;
}

void report_slowly(int number) {
  for (volatile int round = 0; round < 100000; ++round) continue;
}

void long_abort(void) {
  signal(SIGABRT, report_slowly);
  if (length != 0) abort();
}

int main(int count, char** words) { ((void (*)(void))dlsym(RTLD_DEFAULT, words[1]))(); }
