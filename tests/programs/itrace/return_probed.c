// Has the kernel's return probe on two of its own functions, as other tracers set it, and an ordinary probe
// on a five-byte nop, which newer kernels turn into a call. With an argument it has no probes. Needs -no-pie.
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include "../hazards/check.h"

extern char __executable_start[];
int with_nop(void);
__asm__(".text; .p2align 4");
FUNCTION(with_nop, ".byte 0x0f, 0x1f, 0x44, 0, 0; mov $1, %eax; ret");

KEPT int inner(int number) { return number + with_nop(); }
KEPT int traced(int number) { return inner(inner(number)); }

static int probe(const void* code, int is_return) {
  struct perf_event_attr event = {.size = sizeof event, .config = is_return};
  CHECK(fscanf(fopen("/sys/bus/event_source/devices/uprobe/type", "r"), "%u", &event.type) == 1);
  event.uprobe_path = (uintptr_t)realpath("/proc/self/exe", NULL);
  event.probe_offset = (const char*)code - __executable_start;
  const int descriptor = syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
  CHECK(descriptor >= 0);
  return descriptor;
}

static uint64_t hits(int descriptor) {
  uint64_t count = 0;
  CHECK(read(descriptor, &count, sizeof count) == sizeof count);
  return count;
}

int main(int count, char** arguments) {
  const int has_probes = count == 1;
  int probes[3];
  if (has_probes) probes[0] = probe(traced, 1), probes[1] = probe(inner, 1), probes[2] = probe(with_nop, 0);
  for (int round = 0; round < 3; ++round) CHECK(traced(round) == round + 2);
  CHECK(!has_probes || (hits(probes[0]) == 3 && hits(probes[1]) == 6 && hits(probes[2]) == 6));
}
