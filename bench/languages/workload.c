/* integers|strings|spans COUNT: prints the thread's CPU time for one event or span, in nanoseconds. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <weft/trace.h>

static double cpu_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

int main(int argument_count, char** arguments) {
  if (argument_count != 3) return 2;
  const char* const kind = arguments[1];
  const size_t length = strlen(kind);
  const int count = atoi(arguments[2]);
  const double start_ns = cpu_ns();
  if (strcmp(kind, "integers") == 0) {
    for (int index = 0; index < count; ++index) WEFT_EVENT(bench, integers, (index, index), (count, count));
  } else if (strcmp(kind, "strings") == 0) {
    for (int index = 0; index < count; ++index)
      WEFT_EVENT(bench, strings, (index, index), (text, WEFT_STRING(kind, length)));
  } else {
    for (int index = 0; index < count; ++index) {
      WEFT_SPAN(bench, spans, (index, index));
    }
  }
  printf("%f\n", (cpu_ns() - start_ns) / count);
}
