/* Tracepoints that are defined while the program runs, for interpreters, bindings and plug-ins. They share
 * the ring and the timeline of <weft/trace.h>, and its library.
 *
 *   const struct weft_field_definition fields[] = {{"id", WEFT_FIELD_I64}, {"item", WEFT_FIELD_TEXT}};
 *   struct weft_tracepoint* order = weft_define("shop:order", WEFT_DEFINE_EVENT, fields, 2);
 *
 *   if (weft_is_enabled(order)) {
 *     const weft_argument arguments[] = {weft_integer(7), weft_memory("tea", 3)};
 *     weft_emit(order, arguments);
 *   }
 *
 * Every function may be called from any thread, in a signal handler and after a fork. Defining WEFT_DISABLE
 * makes them do nothing.
 */
#ifndef WEFT_DEFINE_H
#define WEFT_DEFINE_H

#include <weft/detail/abi.h>

#ifdef __cplusplus
extern "C" {
#endif

enum weft_definition_kind {
  WEFT_DEFINE_EVENT = WEFT_DETAIL_KIND_EVENT,
  /* As WEFT_SPAN. Ahead of their fields both take one more argument, a token from weft_new_token. */
  WEFT_DEFINE_SPAN_BEGIN = WEFT_DETAIL_KIND_SPAN_BEGIN,
  WEFT_DEFINE_SPAN_END = WEFT_DETAIL_KIND_SPAN_END,
  /* As WEFT_BEGIN and WEFT_END. Ahead of their fields both take one more argument, the key. */
  WEFT_DEFINE_KEYED_BEGIN = WEFT_DETAIL_KIND_KEYED_BEGIN,
  WEFT_DEFINE_KEYED_END = WEFT_DETAIL_KIND_KEYED_END,
  /* It has one field, a number that is named `value`. */
  WEFT_DEFINE_COUNTER = WEFT_DETAIL_KIND_COUNTER,
  /* As WEFT_MARK. The first field is the text of a printf format, and the others are its arguments. */
  WEFT_DEFINE_MARK = WEFT_DETAIL_KIND_MARK,
  /* As WEFT_DEFINE_SPAN_BEGIN, for a span that can be suspended. After the token comes one more argument: the
   * name of a function that is on the stack whenever the span runs. */
  WEFT_DEFINE_COROUTINE_BEGIN
};

/* The types of fields. WEFT_FIELD_ARRAY is added to that of an integer or a real. */
enum {
  WEFT_FIELD_U8 = WEFT_DETAIL_UNSIGNED,
  WEFT_FIELD_U16,
  WEFT_FIELD_U32,
  WEFT_FIELD_U64,
  WEFT_FIELD_I8 = WEFT_DETAIL_SIGNED,
  WEFT_FIELD_I16,
  WEFT_FIELD_I32,
  WEFT_FIELD_I64,
  WEFT_FIELD_FLOAT = WEFT_DETAIL_FLOATING + 2,
  WEFT_FIELD_DOUBLE,
  WEFT_FIELD_BOOL = WEFT_DETAIL_OPAQUE,
  WEFT_FIELD_ADDRESS = WEFT_DETAIL_OPAQUE + 3,
  WEFT_FIELD_TEXT = WEFT_DETAIL_SHAPE_SIZED_TEXT,
  WEFT_FIELD_BYTES = WEFT_DETAIL_SHAPE_BYTES,
  WEFT_FIELD_ARRAY = WEFT_DETAIL_SHAPE_ARRAY
};

struct weft_field_definition {
  const char* name; /* Of 1 to 255 bytes. */
  int type;
};

struct weft_tracepoint;
typedef struct weft_detail_argument weft_argument;

/* Add this to the token of a span that begins with WEFT_DEFINE_COROUTINE_BEGIN, for both of its events. */
#define WEFT_TOKEN_IN_COROUTINE 1U
/* Add this to the token of the end alone, if a span turns out to have been suspended. */
#define WEFT_TOKEN_WAS_SUSPENDED 4U

#ifndef WEFT_DISABLE

#pragma GCC visibility push(hidden)

/* The tracepoint with that name, kind and fields, which lasts as long as the calling module. All is copied,
 * and the same definition always gives the same pointer. `name` is "provider:name", of at most 249 bytes and
 * without a span's "_begin" or "_end". There are at most 16 fields, and a key counts as one.
 *
 * A malformed definition gives NULL and EINVAL, and the other functions take NULL for a tracepoint that is
 * off. If the module's 512 KiB for definitions are used up, the result is the event weft:undefined. */
struct weft_tracepoint* weft_define(const char* name, enum weft_definition_kind kind,
                                    const struct weft_field_definition* fields, size_t field_count);

/* Records one event, if the tracepoint is on. The arguments' memory is copied before it returns. */
void weft_emit(struct weft_tracepoint* tracepoint, const weft_argument* arguments);

/* A number that is not 0, and that pairs one span's two events. */
uint64_t weft_new_token(void);

extern struct weft_detail_site weft_detail_recorders;

#pragma GCC visibility pop

/* Whether the process has a recorder. While it has none, there is no need to define anything. */
static inline int weft_is_recorded(void) {
  return *(const volatile uint64_t*)&weft_detail_recorders.enable_word != 0;
}

static inline int weft_is_enabled(const struct weft_tracepoint* tracepoint) {
  return tracepoint && ((const volatile struct weft_detail_site*)tracepoint)->enable_word != 0;
}

#else

static inline struct weft_tracepoint* weft_define(const char* name, enum weft_definition_kind kind,
                                                  const struct weft_field_definition* fields,
                                                  size_t field_count) {
  static struct weft_detail_site off;
  (void)name, (void)kind, (void)fields, (void)field_count;
  return (struct weft_tracepoint*)&off;
}
static inline void weft_emit(struct weft_tracepoint* tracepoint, const weft_argument* arguments) {
  (void)tracepoint, (void)arguments;
}
static inline uint64_t weft_new_token(void) { return 2; }
static inline int weft_is_recorded(void) { return 0; }
static inline int weft_is_enabled(const struct weft_tracepoint* tracepoint) { return (void)tracepoint, 0; }

#endif

/* For integers of any size and sign, bools, addresses, keys and tokens. */
static inline weft_argument weft_integer(uint64_t number) {
  const weft_argument argument = {number, 0};
  return argument;
}
static inline weft_argument weft_float(float number) {
  uint32_t bits;
  __builtin_memcpy(&bits, &number, sizeof bits);
  return weft_integer(bits);
}
static inline weft_argument weft_double(double number) {
  uint64_t bits;
  __builtin_memcpy(&bits, &number, sizeof bits);
  return weft_integer(bits);
}
/* For text, blobs and arrays. The size is in bytes. */
static inline weft_argument weft_memory(const void* address, size_t size) {
  const weft_argument argument = {(uintptr_t)address, size};
  return argument;
}

#ifdef __cplusplus
}
#endif

#endif
