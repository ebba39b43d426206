/* Every kind of tracepoint and field, in C. */
#include <errno.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include <weft/trace.h>

enum colour { red, green = 7 };

struct packed_bits {
  unsigned low : 3;
  int high : 5;
};

struct tail {
  int length;
  char text[];
};

inline void inlined(int number) { WEFT_EVENT(test, shared, (number, number)); }
extern void inlined(int number);

static int early_return(int leave) {
  WEFT_SPAN(test, scope, (leave, leave));
  if (leave) return 1;
  WEFT_SPAN(test, inner);
  return 0;
}

int main(void) {
  const struct packed_bits bits = {5, -3};
  const char* nothing = NULL;
  const char unterminated[4] = {'a', 'b', 'c', 'd'};
  const short shorts[] = {-1, 2, 3};
  double doubles[] = {0.5, -2};
  const unsigned char blob[] = {0, 1, 255};
  const enum colour colour = green;
  struct tail* tail = malloc(sizeof *tail + 8);
  if (tail == NULL) return 1;
  memcpy(tail->text, "flexible", 8);
  tail->text[4] = '\0';

  errno = EDOM;
  WEFT_EVENT(test, bare);
  WEFT_EVENT(test, integers, (s8, (int8_t)-128), (u8, (uint8_t)255), (s16, (int16_t)-32768),
             (u16, (uint16_t)65535), (s32, INT32_MIN), (u32, UINT32_MAX), (s64, INT64_MIN), (u64, UINT64_MAX),
             (low, bits.low), (high, bits.high));
  WEFT_EVENT(test, scalars, (yes, (bool)true), (colour, colour), (single, 1.5F), (twice, -0.1),
             (extended, 2.5L), (pointer, (void*)0x1234), (struct, 1));
  WEFT_EVENT(test, texts, (literal, "h\xc3\xa9llo"), (null, nothing), (empty, ""), (bounded, unterminated),
             (sized, WEFT_STRING("abcdef", 3)), (tail, tail->text));
  WEFT_EVENT(test, arrays, (shorts, shorts), (doubles, doubles), (some, WEFT_ARRAY(shorts, 2)),
             (blob, WEFT_BYTES(blob, sizeof blob)), (none, WEFT_BYTES(NULL, 0)));
  WEFT_COUNTER(test, depth, 42);
  WEFT_MARK(test, plain, "100%% plain");
  WEFT_MARK(test, note, "retry %d of %s, %5.2f %" PRIx64 " %c %.*s|%-4hhu|%p", -3, "host", 2.5, UINT64_C(255),
            'x', 2, unterminated, (unsigned char)7, (void*)0x10);
  WEFT_BEGIN(test, trip, 9, (item, "tea"));
  const void* const nine = (void*)9;
  WEFT_END(test, trip, nine);
  early_return(1);
  early_return(0);
  inlined(1);
  WEFT_EVENT(test, shared, (number, 2));
  const int kept = errno;
  free(tail);
  return kept != EDOM;
}
