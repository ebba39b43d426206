/* Uses the reader from C, on the trace of the Shop fixture. */

#include <errno.h>
#include <string.h>

#include <weft/reader.h>

#define CHECK(condition) \
  if (!(condition)) return __LINE__

struct tally {
  const weft_field* id;
  int64_t sum;
  int64_t lost;
};

static int add_until_three(const weft_event* event, void* data) {
  struct tally* tally = data;
  int64_t id = 0;
  if (weft_event_integer(event, tally->id, &id) == 0) tally->sum += id;
  return id == 3;
}

static int add_loss(const weft_loss* loss, void* data) {
  ((struct tally*)data)->lost += weft_loss_events(loss) * (weft_loss_end_ns(loss) - weft_loss_begin_ns(loss));
  return 0;
}

static int is(weft_text text, const char* expected) {
  return text.size == strlen(expected) && memcmp(text.data, expected, text.size) == 0;
}

static int check_reader(weft_reader* reader, struct tally* tally) {
  CHECK(weft_iterate(reader, NULL, NULL) == -1 && errno == EINVAL);
  CHECK(weft_follow(reader, "shop", "ordre", add_until_three, NULL) == -1 && errno == ENOENT);
  CHECK(strstr(weft_last_error(), "shop:order") != NULL);
  CHECK(weft_follow(reader, "shop", "order", NULL, NULL) == -1 && errno == EINVAL);
  CHECK(weft_filter(reader, NULL, "id =") == -1 && errno == EINVAL);
  CHECK(weft_find_field(reader, "shop:order", "price") == NULL && errno == ENOENT);

  tally->id = weft_find_field(reader, "shop:order", "id");
  CHECK(weft_follow(reader, "shop", "order", add_until_three, tally) == 0);
  CHECK(weft_follow_losses(reader, add_loss, tally) == 0);
  CHECK(weft_iterate(reader, NULL, NULL) == 1 && tally->sum == 1 + 3);
  CHECK(weft_iterate(reader, NULL, NULL) == 0 && tally->sum == 1 + 3 + 5 + 7 && tally->lost == 7 * 6);

  CHECK(weft_set_reverse(reader, true) == 0 && weft_filter(reader, NULL, "id == 7") == 0);
  const weft_event* event = weft_next(reader);
  CHECK(event != NULL && strcmp(weft_event_name(event), "shop:order") == 0 &&
        weft_event_time_ns(event) == 70);
  CHECK(weft_event_cpu(event) == 1 && weft_event_pid(event) == 200 &&
        is(weft_event_comm(event), "thread201"));
  const char* name = NULL;
  const weft_value item = weft_event_field_at(event, 1, &name);
  CHECK(strcmp(name, "item") == 0 && weft_value_kind(item) == WEFT_KIND_STRING &&
        is(weft_value_text(item), "coffee"));
  CHECK(weft_value_kind(weft_event_field_at(event, weft_event_field_count(event), NULL)) == WEFT_KIND_NONE);
  int64_t number = 0;
  CHECK(weft_event_integer(event, weft_find_field(reader, "*", "item"), &number) == -1 && errno == EINVAL);
  CHECK(weft_next(reader) == NULL && errno == 0 && weft_trace_is_complete(reader, 0));
  return 0;
}

int check_c_interface(const char* path) {
  const char* missing = "/no/such/trace";
  CHECK(weft_open(&missing, 1) == NULL && errno == ENOENT);
  CHECK(weft_rewind(NULL) == -1 && errno == EINVAL);
  weft_reader* reader = weft_open(&path, 1);
  CHECK(reader != NULL);
  struct tally tally = {NULL, 0, 0};
  const int line = check_reader(reader, &tally);
  weft_close(reader);
  return line;
}
