// Follows three events and reads a field of each, as follow.cpp does with weft.

#include <stdio.h>
#include <trace-cmd.h>

static unsigned long long followed, sum;

static int add_field(struct tracecmd_input* input, struct tep_event* event, struct tep_record* record,
                     int cpu, void* field) {
  (void)input, (void)event, (void)cpu;
  unsigned long long value = 0;
  tep_read_number_field(field, record->data, &value);
  ++followed;
  sum += value;
  return 0;
}

static void follow(struct tracecmd_input* input, const char* system, const char* name, const char* field) {
  struct tep_event* const event = tep_find_event_by_name(tracecmd_get_tep(input), system, name);
  if (event != NULL) tracecmd_follow_event(input, system, name, add_field, tep_find_field(event, field));
}

int main(int argc, char** argv) {
  struct tracecmd_input* const input = argc == 2 ? tracecmd_open(argv[1], TRACECMD_FL_LOAD_NO_PLUGINS) : NULL;
  if (input == NULL) return 1;
  follow(input, "sched", "sched_switch", "next_pid");
  follow(input, "raw_syscalls", "sys_enter", "id");
  follow(input, "raw_syscalls", "sys_exit", "ret");
  if (tracecmd_iterate_events(input, NULL, 0, NULL, NULL) < 0) return 1;
  printf("%llu %llu\n", followed, sum);
  return 0;
}
