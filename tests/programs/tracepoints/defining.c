/* Defines tracepoints at run time, in the way that its first argument names. It has no compiled ones. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <weft/define.h>

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), exit(1)))

static const struct weft_field_definition number_field = {"number", WEFT_FIELD_I64};

static struct weft_tracepoint* emit_number(const char* name, int number) {
  struct weft_tracepoint* const tracepoint = weft_define(name, WEFT_DEFINE_EVENT, &number_field, 1);
  const weft_argument argument = weft_integer((uint64_t)number);
  weft_emit(tracepoint, &argument);
  return tracepoint;
}

static void emit_numbered(const char* prefix, int number) {
  char name[256];
  snprintf(name, sizeof name, "%s%d", prefix, number);
  emit_number(name, number);
}

static void emit_each_kind(void) {
  const short shorts[] = {-1, 2};
  const struct weft_field_definition fields[] = {
      {"small", WEFT_FIELD_I8},    {"large", WEFT_FIELD_U64},  {"single", WEFT_FIELD_FLOAT},
      {"real", WEFT_FIELD_DOUBLE}, {"yes", WEFT_FIELD_BOOL},   {"address", WEFT_FIELD_ADDRESS},
      {"text", WEFT_FIELD_TEXT},   {"blob", WEFT_FIELD_BYTES}, {"shorts", WEFT_FIELD_ARRAY + WEFT_FIELD_I16}};
  const weft_argument values[] = {
      weft_integer((uint64_t)-3), weft_integer(UINT64_MAX), weft_float(0.5F),
      weft_double(-2.25),         weft_integer(1),          weft_integer(16),
      weft_memory("teapot", 3),   weft_memory("\1\2", 2),   weft_memory(shorts, sizeof shorts)};
  weft_emit(weft_define("test:fields", WEFT_DEFINE_EVENT, fields, 9), values);

  const weft_argument token[] = {weft_integer(weft_new_token()), weft_integer(7)};
  weft_emit(weft_define("test:scope", WEFT_DEFINE_SPAN_BEGIN, &number_field, 1), token);
  const weft_argument key[] = {weft_integer(9), weft_integer(8)};
  weft_emit(weft_define("test:trip", WEFT_DEFINE_KEYED_BEGIN, NULL, 0), key);
  weft_emit(weft_define("test:scope", WEFT_DEFINE_SPAN_END, NULL, 0), token);
  weft_emit(weft_define("test:trip", WEFT_DEFINE_KEYED_END, &number_field, 1), key);

  const struct weft_field_definition value = {"value", WEFT_FIELD_U32};
  weft_emit(weft_define("test:depth", WEFT_DEFINE_COUNTER, &value, 1), key);
  const struct weft_field_definition marker[] = {{"format", WEFT_FIELD_TEXT}, {"count", WEFT_FIELD_I32}};
  const weft_argument message[] = {weft_memory("retry %d", 8), weft_integer(2)};
  weft_emit(weft_define("test:note", WEFT_DEFINE_MARK, marker, 2), message);
}

static void check_refused(const char* name, enum weft_definition_kind kind,
                          const struct weft_field_definition* fields, size_t count) {
  errno = 0;
  struct weft_tracepoint* const tracepoint = weft_define(name, kind, fields, count);
  CHECK(tracepoint == NULL && errno == EINVAL && !weft_is_enabled(tracepoint));
  weft_emit(tracepoint, NULL);
}

static void make_mistakes(void) {
  char long_name[251] = "a:";
  memset(long_name + 2, 'b', 248);
  struct weft_field_definition many[17];
  for (int index = 0; index < 17; ++index) many[index] = number_field;
  const struct weft_field_definition bad[] = {{"", WEFT_FIELD_U8},
                                              {NULL, WEFT_FIELD_U8},
                                              {"a", -1},
                                              {"a", 8},
                                              {"a", WEFT_FIELD_ARRAY + WEFT_FIELD_TEXT}};
  check_refused(NULL, WEFT_DEFINE_EVENT, NULL, 0);
  check_refused("no_colon", WEFT_DEFINE_EVENT, NULL, 0);
  check_refused(long_name, WEFT_DEFINE_EVENT, NULL, 0);
  check_refused("a:b", WEFT_DEFINE_EVENT, NULL, 1);
  check_refused("a:b", WEFT_DEFINE_EVENT, many, 17);
  check_refused("a:b", WEFT_DEFINE_KEYED_BEGIN, many, 16);
  check_refused("a:b", WEFT_DEFINE_COUNTER, many, 1);
  check_refused("a:b", WEFT_DEFINE_MARK, many, 1);
  for (size_t index = 0; index < sizeof bad / sizeof bad[0]; ++index)
    check_refused("a:b", WEFT_DEFINE_EVENT, bad + index, 1);
  errno = ENOTTY;
  CHECK(emit_number("test:good", 1) == emit_number("test:good", 2) && errno == ENOTTY);
}

static void* define_many(void* unused) {
  for (int number = 0; number < 500; ++number) emit_numbered("test:shared", number);
  return unused;
}

/* Some of the children are forked while another thread is adding a definition. */
static void race(void) {
  pthread_t threads[4];
  for (int index = 0; index < 4; ++index)
    CHECK(pthread_create(&threads[index], NULL, define_many, NULL) == 0);
  for (int number = 0; number < 20; ++number) {
    if (fork() != 0) continue;
    emit_numbered("test:child", number);
    define_many(NULL);
    _exit(0);
  }
  for (int index = 0; index < 4; ++index) pthread_join(threads[index], NULL);
  for (int status = 0; wait(&status) > 0;) CHECK(status == 0);
}

/* Each of some processes, in turn, has so many names of its own. */
static void overflow(int process_count, int name_count) {
  for (int process = 0; process < process_count; ++process) {
    if (fork() == 0) {
      for (int number = 0; number < name_count; ++number)
        emit_numbered("test:name", process * name_count + number);
      emit_numbered("test:name", process * name_count);
      _exit(0);
    }
    wait(NULL);
  }
}

/* For each name that it reads it has an event, and prints whether it has a recorder and whether that is on.
 */
static void obey(void) {
  char name[64];
  for (int number = 0; scanf("%63s", name) == 1; ++number) {
    const struct weft_tracepoint* const tracepoint = emit_number(name, number);
    printf("%d %d\n", weft_is_recorded(), weft_is_enabled(tracepoint));
    fflush(stdout);
  }
}

int main(int count, char** arguments) {
  CHECK(count > 1);
  if (strcmp(arguments[1], "kinds") == 0) emit_each_kind();
  if (strcmp(arguments[1], "mistakes") == 0) make_mistakes();
  if (strcmp(arguments[1], "race") == 0) race();
  if (strcmp(arguments[1], "overflow") == 0) overflow(atoi(arguments[2]), atoi(arguments[3]));
  if (strcmp(arguments[1], "obey") == 0) obey();
}
