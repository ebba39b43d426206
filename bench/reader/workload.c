/* Writes the given number of LTTng events from two threads, in an irregular mix. */

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "provider.h"

static void* serve(void* argument) {
  static const char* const paths[] = {"/", "/cart", "/catalogue/teas/green", "/account/orders"};
  static const uint16_t shards[] = {3, 141, 59, 2653};
  const uint64_t events = *(const uint64_t*)argument;
  uint32_t random = (uint32_t)(uintptr_t)&events;
  for (uint64_t id = 0, written = 0; written < events; ++id) {
    random = random * 1664525 + 1013904223;
    const unsigned lookups = random >> 30;
    lttng_ust_tracepoint(store, request, id, paths[(random >> 28) & 3], (int)(random >> 12) & 0xffff);
    for (unsigned index = 0; index < lookups; ++index) {
      lttng_ust_tracepoint(store, lookup, &paths[index], (random >> (8 + index)) & 1023);
    }
    lttng_ust_tracepoint(store, reply, id, shards, (random >> 26) & 3);
    written += 2 + lookups;
  }
  return NULL;
}

int main(int count, char** arguments) {
  uint64_t events_each = count == 2 ? strtoull(arguments[1], NULL, 10) / 2 : 0;
  pthread_t other;
  if (events_each == 0 || pthread_create(&other, NULL, serve, &events_each) != 0) return 1;
  serve(&events_each);
  return pthread_join(other, NULL);
}
