/* Writes the given number of events of one kind. */

#include <stdint.h>
#include <stdlib.h>

#include <weft/trace.h>

int main(int count, char** arguments) {
  static const char* const paths[] = {"/", "/cart", "/catalogue/teas/green", "/account/orders"};
  const uint64_t events = count == 2 ? strtoull(arguments[1], NULL, 10) : 0;
  uint32_t random = 1;
  for (uint64_t id = 0; id < events; ++id) {
    random = random * 1664525 + 1013904223;
    WEFT_EVENT(store, request, (id, id), (path, paths[random >> 30]), (size, (int)(random >> 12 & 0xffff)),
               (load, (random >> 8) / 16777216.0));
  }
  return events == 0;
}
