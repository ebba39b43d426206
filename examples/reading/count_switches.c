/* Counts the switches to the idle task in any mix of traces. */
#include <stdio.h>

#include <weft/reader.h>

static const weft_field* next;
static long switches, to_idle;

static int on_switch(const weft_event* event, void* data) {
  (void)data;
  int64_t pid = -1;
  ++switches;
  if (weft_event_integer(event, next, &pid) == 0 && pid == 0) ++to_idle;
  return 0;
}

int main(int count, char** arguments) {
  weft_reader* reader = weft_open((const char* const*)arguments + 1, count - 1);
  if (reader) next = weft_find_field(reader, "sched:sched_switch", "next_pid");
  const bool failed = !next || weft_follow(reader, "sched", "sched_switch", on_switch, NULL) < 0 ||
                      weft_iterate(reader, NULL, NULL) < 0;
  if (failed) fprintf(stderr, "%s\n", weft_last_error());
  if (!failed) printf("%ld switches, %ld to idle\n", switches, to_idle);
  weft_close(reader);
  return failed;
}
