/* The workload's LTTng tracepoints. LTTng reads this file several times over. */

#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER store
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "provider.h"

#if !defined(WEFT_BENCH_PROVIDER_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define WEFT_BENCH_PROVIDER_H

#include <lttng/tracepoint.h>

/* clang-format off */
LTTNG_UST_TRACEPOINT_EVENT(store, request, LTTNG_UST_TP_ARGS(uint64_t, id, const char*, path, int, size),
  LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(uint64_t, id, id)
                      lttng_ust_field_string(path, path)
                      lttng_ust_field_integer(int, size, size)))
LTTNG_UST_TRACEPOINT_EVENT(store, lookup, LTTNG_UST_TP_ARGS(const void*, table, unsigned, bucket),
  LTTNG_UST_TP_FIELDS(lttng_ust_field_integer_hex(uintptr_t, table, (uintptr_t)table)
                      lttng_ust_field_integer(unsigned, bucket, bucket)))
LTTNG_UST_TRACEPOINT_EVENT(store, reply, LTTNG_UST_TP_ARGS(uint64_t, id, const uint16_t*, shards, unsigned, count),
  LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(uint64_t, id, id)
                      lttng_ust_field_sequence(uint16_t, shards, shards, unsigned, count)))
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
