/* What the stored traces are of: every kind of tracepoint and of field. */
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

#include <weft/trace.h>

__attribute__((noinline)) int price(int id) { return id % 2 == 0 ? 2 * id : id + 100; }

__attribute__((noinline)) void serve(int id) {
  static const short sizes[] = {-1, 2, 3};
  WEFT_SPAN(shop, checkout, (id, id));
  WEFT_EVENT(shop, order, (id, id), (item, "t\xc3\xa9"), (price, price(id) / 4.0), (is_odd, (bool)(id % 2)),
             (sizes, sizes), (code, WEFT_BYTES("\1\2", 2)), (where, (void*)0x1234), (big, UINT64_MAX));
  if (id == 2) usleep(20000);
}

int main(int count, char** arguments) {
  for (int id = 0; id < 4; ++id) {
    WEFT_BEGIN(shop, delivery, id, (item, "cup"));
    serve(id);
    WEFT_END(shop, delivery, id);
  }
  WEFT_MARK(shop, note, "retry %d of %s", 1, "three");
  for (int depth = count > 1 ? atoi(arguments[1]) : 1; depth > 0; --depth) WEFT_COUNTER(shop, queue, depth);
  static char oversized[300000];
  if (count > 1) WEFT_EVENT(shop, dropped, (bytes, WEFT_BYTES(oversized, sizeof oversized)));
  /* The recorder can copy a deleted program only while it runs. */
  usleep(500000);
  return 0;
}
