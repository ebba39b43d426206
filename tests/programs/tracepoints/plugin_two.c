/* The same tracepoint as plugin_one.c, with other fields. */
#include <weft/trace.h>

void enter(int round) { WEFT_EVENT(test, shared, (text, "two"), (half, round / 2.0)); }
