/* What tracepoints become under WEFT_DISABLE: no code and no data, but their variables still count as used.
 */
#ifndef WEFT_DETAIL_DISABLED_H
#define WEFT_DETAIL_DISABLED_H

#include <weft/detail/each.h>

#define WEFT_DETAIL_MENTION(index, offset, name, ...) (void)(__VA_ARGS__);
#define WEFT_DETAIL_NOTHING(shape, ...)                         \
  do {                                                          \
    if (0) {                                                    \
      WEFT_DETAIL_EACH(WEFT_DETAIL_MENTION, shape, __VA_ARGS__) \
    }                                                           \
  } while (0)

#define WEFT_DETAIL_FIELDS(kind, provider, name, ...) WEFT_DETAIL_NOTHING(WEFT_DETAIL_NAMED, __VA_ARGS__)
#define WEFT_DETAIL_KEYED(kind, provider, name, ...) \
  WEFT_DETAIL_NOTHING(WEFT_DETAIL_KEY_FIRST, ~, __VA_ARGS__)
#define WEFT_DETAIL_MARK(provider, name, ...) WEFT_DETAIL_NOTHING(WEFT_DETAIL_UNNAMED, ~, __VA_ARGS__)
#define WEFT_DETAIL_SPAN(number, provider, name, ...) WEFT_DETAIL_NOTHING(WEFT_DETAIL_NAMED, __VA_ARGS__)

#define WEFT_DETAIL_KEY(key) key
#define WEFT_DETAIL_STRING(characters, length) ((void)(characters), (length))
#define WEFT_DETAIL_BYTES(address, size) ((void)(address), (size))
#define WEFT_DETAIL_ARRAY(numbers, count) ((void)(numbers), (count))

#endif
