// Gives a server that has no tracepoints a span for each reply that it writes.

#define _GNU_SOURCE
#include <sys/syscall.h>
#include <unistd.h>

#include <weft/trace.h>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's names are reserved.
ssize_t write(int descriptor, const void* bytes, size_t size) {
  WEFT_SPAN(server, reply, (size, size));
  return syscall(SYS_write, descriptor, bytes, size);
}
