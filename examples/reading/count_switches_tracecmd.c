/* Counts the switches to the idle task in trace.dat files, with libtracecmd. */
#include <stdio.h>
#include <trace-cmd.h>

enum { max_files = 16 };
static long switches, to_idle;

static int on_switch(struct tracecmd_input* file, struct tep_event* event, struct tep_record* record, int cpu,
                     void* data) {
  (void)file, (void)cpu, (void)data;
  unsigned long long pid = 0;
  ++switches;
  if (tep_get_field_val(NULL, event, "next_pid", record, &pid, 0) == 0 && pid == 0) ++to_idle;
  return 0;
}

static int on_any(struct tracecmd_input* file, struct tep_record* record, int cpu, void* data) {
  (void)file, (void)record, (void)cpu, (void)data;
  return 0;
}

int main(int count, char** arguments) {
  struct tracecmd_input* files[max_files];
  if (count < 2 || count - 1 > max_files) return 1;
  for (int index = 0; index < count - 1; ++index) {
    files[index] = tracecmd_open(arguments[index + 1], TRACECMD_FL_LOAD_NO_PLUGINS);
    if (!files[index] || tracecmd_follow_event(files[index], "sched", "sched_switch", on_switch, NULL) < 0)
      return 1;
  }
  if (tracecmd_iterate_events_multi(files, count - 1, on_any, NULL) < 0) return 1;
  printf("%ld switches, %ld to idle\n", switches, to_idle);
  for (int index = 0; index < count - 1; ++index) tracecmd_close(files[index]);
  return 0;
}
