/* The two events as LTTng tracepoints. LTTng reads this file several times over. */

#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER bench
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "provider.h"

#if !defined(WEFT_BENCH_TRACEPOINT_PROVIDER_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define WEFT_BENCH_TRACEPOINT_PROVIDER_H

#include <lttng/tracepoint.h>

/* clang-format off */
LTTNG_UST_TRACEPOINT_EVENT(bench, integers, LTTNG_UST_TP_ARGS(int, index, int, count),
  LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(int, index, index) lttng_ust_field_integer(int, count, count)))
LTTNG_UST_TRACEPOINT_EVENT(bench, strings, LTTNG_UST_TP_ARGS(int, index, const char*, text),
  LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(int, index, index) lttng_ust_field_string(text, text)))
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
