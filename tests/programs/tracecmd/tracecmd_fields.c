// Prints what libtracecmd reads in a trace.dat: a JSON line for each record, with each field's bytes.

#include <stdio.h>
#include <trace-cmd.h>

static void print_fields(struct tep_handle* tep, struct tep_record* record,
                         const struct tep_format_field* field) {
  for (; field != NULL; field = field->next) {
    const unsigned char* const data = record->data;
    int offset = field->offset;
    int size = field->size != 0 ? field->size : record->size - offset;
    if (field->flags & TEP_FIELD_IS_DYNAMIC) {
      const unsigned long long word = tep_read_number(tep, data + offset, field->size);
      offset = (int)(word & 0xffff) + (field->flags & TEP_FIELD_IS_RELATIVE ? offset + field->size : 0);
      size = (int)(word >> 16);
    }
    printf("[\"%s\", %s, \"", field->name, field->flags & TEP_FIELD_IS_SIGNED ? "true" : "false");
    for (int at = offset; at < offset + size && at < record->size; ++at) printf("%02x", data[at]);
    printf("\"]%s", field->next != NULL ? ", " : "");
  }
}

static void print_instance(struct tracecmd_input* input) {
  struct tep_handle* const tep = tracecmd_get_tep(input);
  for (int cpu = 0; cpu < tep_get_cpus(tep); ++cpu) {
    for (struct tep_record* record; (record = tracecmd_read_data(input, cpu)) != NULL;
         tracecmd_free_record(record)) {
      const struct tep_event* const event = tep_find_event_by_record(tep, record);
      printf("{\"ts\": %llu, \"cpu\": %d, \"tid\": %d, \"missed\": %lld, \"event\": \"%s:%s\", \"fields\": [",
             record->ts, cpu, tep_data_pid(tep, record), record->missed_events, event->system, event->name);
      print_fields(tep, record, event->format.fields);
      printf("]}\n");
    }
  }
}

int main(int argc, char** argv) {
  struct tracecmd_input* const input = argc == 2 ? tracecmd_open(argv[1], TRACECMD_FL_LOAD_NO_PLUGINS) : NULL;
  if (input == NULL) return 1;
  print_instance(input);
  for (int index = 0; index < tracecmd_buffer_instances(input); ++index) {
    print_instance(tracecmd_buffer_instance_handle(input, index));
  }
  return 0;
}
