// A mark is lseek(-1), and with MARKS_ITSELF a tracepoint too.

#include <unistd.h>
#ifdef MARKS_ITSELF
#include <weft/trace.h>
#endif

static volatile int sink;

/// With --gc-sections its table is moved to address 0, from where it covers all the code that is kept.
void discarded(void) { __asm__(".fill 200000, 1, 0x90"); }

__attribute__((noinline)) void mark(void) {
#ifdef MARKS_ITSELF
  WEFT_EVENT(subject, mark, (tag, 1));
#endif
  sink = (int)lseek(-1, 0, SEEK_SET);
}

static inline __attribute__((always_inline)) void tucked(int count) {
  if (count > 0) mark();
  ++sink;
}

__attribute__((noinline)) void leaf(int count, const char* word) {
  tucked(count);
  sink = word[0];
}
