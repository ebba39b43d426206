/* What compiled tracepoints and the runtime agree on. */
#ifndef WEFT_DETAIL_ABI_H
#define WEFT_DETAIL_ABI_H

#include <stddef.h>
#include <stdint.h>

#define WEFT_DETAIL_SITE_VERSION 1

#define WEFT_DETAIL_KIND_EVENT 0
#define WEFT_DETAIL_KIND_SPAN_BEGIN 1
#define WEFT_DETAIL_KIND_SPAN_END 2
#define WEFT_DETAIL_KIND_KEYED_BEGIN 3
#define WEFT_DETAIL_KIND_KEYED_END 4
#define WEFT_DETAIL_KIND_COUNTER 5
#define WEFT_DETAIL_KIND_MARK 6
/* 1 for the two kinds of a scope, otherwise 0. The assembler reads it too. */
#define WEFT_DETAIL_HAS_TOKEN(kind) ((6 >> (kind)) & 1)

/* A field's type is the sum of a shape, a class of number and the base-2 logarithm of that number's size. */
#define WEFT_DETAIL_UNSIGNED 0x00
#define WEFT_DETAIL_SIGNED 0x04
#define WEFT_DETAIL_FLOATING 0x08
#define WEFT_DETAIL_OPAQUE 0x0c /* A bool if it is one byte, otherwise an address. */
#define WEFT_DETAIL_SHAPE_TERMINATED_TEXT 0x10
#define WEFT_DETAIL_SHAPE_SIZED_TEXT 0x20
#define WEFT_DETAIL_SHAPE_BYTES 0x30
#define WEFT_DETAIL_SHAPE_ARRAY 0x40
#define WEFT_DETAIL_UNSUPPORTED 0x7f
#define WEFT_DETAIL_LOG2(size) (((size) > 1) + ((size) > 2) + ((size) > 4))

#define WEFT_DETAIL_UNSUPPORTED_TEXT                                                                 \
  " has a type that weft cannot record; pass a number, a pointer, a string or an array of numbers, " \
  "or use WEFT_BYTES(address, size)"

/* A scalar is widened into `value` (a float as its bits). Anything else is an address and a size in bytes;
 * for terminated text the size is only a bound. */
struct weft_detail_argument {
  uint64_t value;
  uint64_t size;
};

/* The start of one. The word is nonzero while anybody listens. */
struct weft_detail_site {
  uint64_t enable_word __attribute__((aligned(8)));
};

#ifdef __cplusplus
extern "C" {
#endif

/* Hidden, so that each executable and shared library calls its own copy of the runtime. Those with a number
 * are quicker for that many scalars. */
#define WEFT_DETAIL_ENTRY(name)                                                           \
  __attribute__((visibility("hidden"), nothrow)) void name(struct weft_detail_site* site, \
                                                           const struct weft_detail_argument* arguments)
WEFT_DETAIL_ENTRY(weft_detail_emit);
WEFT_DETAIL_ENTRY(weft_detail_emit_0);
WEFT_DETAIL_ENTRY(weft_detail_emit_1);
WEFT_DETAIL_ENTRY(weft_detail_emit_2);
WEFT_DETAIL_ENTRY(weft_detail_emit_3);
/* For a scope's beginning. The fields come after an argument that points to where its token is to be kept. */
WEFT_DETAIL_ENTRY(weft_detail_emit_begin);
WEFT_DETAIL_ENTRY(weft_detail_emit_begin_0);
WEFT_DETAIL_ENTRY(weft_detail_emit_begin_1);
WEFT_DETAIL_ENTRY(weft_detail_emit_begin_2);
WEFT_DETAIL_ENTRY(weft_detail_emit_begin_3);

/* Never defined: it only makes the compiler check a marker's format. */
__attribute__((format(printf, 1, 2))) int weft_detail_check_format(const char* format, ...);

#ifdef __cplusplus
}
#endif

#endif
