// The stand-in for an architecture that has no unwinder here.

#include "unwind/own_stack.hpp"

#ifndef __x86_64__
size_t weft::unwind::write_own_stack(const void*, size_t, char* record) {
  const StackHeader header = {0, 0, stack_cut};
  __builtin_memcpy(record, &header, sizeof header);
  return sizeof header;
}
#endif
