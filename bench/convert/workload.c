/* Five events a request: a scope, an event with a string, and a keyed span. */
#include <stdlib.h>

#include <weft/trace.h>

int main(int count, char** arguments) {
  const long requests = count > 1 ? strtol(arguments[1], NULL, 10) : 0;
  for (long id = 0; id < requests; ++id) {
    WEFT_SPAN(shop, checkout, (id, id));
    WEFT_BEGIN(shop, delivery, id);
    WEFT_EVENT(shop, order, (id, id), (item, id % 2 != 0 ? "green tea" : "coffee"));
    WEFT_END(shop, delivery, id);
  }
  return 0;
}
