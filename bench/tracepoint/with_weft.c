#include <weft/trace.h>

#include "workload.h"

void emit_integers(int count) {
  for (int index = 0; index < count; ++index) WEFT_EVENT(bench, integers, (index, index), (count, count));
}

void emit_strings(int count, const char* text) {
  for (int index = 0; index < count; ++index) WEFT_EVENT(bench, strings, (index, index), (text, text));
}
