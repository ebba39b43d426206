#ifndef WEFT_ARROW_H
#define WEFT_ARROW_H

/* The tables of `weft query` as Arrow C streams, which any Arrow library can read. None is needed to make
 * them. */

#include <weft/reader.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Arrow's specification fixes these layouts, and the guards that let several headers declare them. */
#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE

#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4

struct ArrowSchema {
  const char *format, *name, *metadata;
  int64_t flags, n_children;
  struct ArrowSchema **children, *dictionary;
  void (*release)(struct ArrowSchema*);
  void* private_data;
};

struct ArrowArray {
  int64_t length, null_count, offset, n_buffers, n_children;
  const void** buffers;
  struct ArrowArray **children, *dictionary;
  void (*release)(struct ArrowArray*);
  void* private_data;
};
#endif

#ifndef ARROW_C_STREAM_INTERFACE
#define ARROW_C_STREAM_INTERFACE

struct ArrowArrayStream {
  int (*get_schema)(struct ArrowArrayStream*, struct ArrowSchema*);
  int (*get_next)(struct ArrowArrayStream*, struct ArrowArray*);
  const char* (*get_last_error)(struct ArrowArrayStream*);
  void (*release)(struct ArrowArrayStream*);
  void* private_data;
};
#endif

/* As weft::export_arrow in <weft/arrow.hpp>. With a `count` of 0 it has all the columns. Its warnings go to
 * the callback that the reader has now, and its losses to `on_loss`, which may be NULL. */
WEFT_API int weft_export_arrow(weft_reader* reader, const char* table, const char* const* columns,
                               size_t count, weft_loss_callback* on_loss, void* data,
                               struct ArrowArrayStream* stream);

#ifdef __cplusplus
}
#endif

#endif
