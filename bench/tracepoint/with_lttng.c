#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "provider.h"
#include "workload.h"

void emit_integers(int count) {
  for (int index = 0; index < count; ++index) lttng_ust_tracepoint(bench, integers, index, count);
}

void emit_strings(int count, const char* text) {
  for (int index = 0; index < count; ++index) lttng_ust_tracepoint(bench, strings, index, text);
}
