// Exports what a later V8 might, and spins in generated code until its input ends.

#include <poll.h>
#include <string.h>
#include <sys/mman.h>

int v8dbg_HeapObjectTag = 1, v8dbg_TaggedSize = 8;
int major_version __asm__("_ZN2v88internal7Version6major_E") = 99;

int main(void) {
  // mov ecx, 0x1000000; again: dec ecx; jnz again; ret
  static const unsigned char spin[] = {0xb9, 0, 0, 0, 1, 0xff, 0xc9, 0x75, 0xfc, 0xc3};
  void* code = mmap(0, sizeof spin, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(code, spin, sizeof spin);
  struct pollfd input = {.fd = 0, .events = POLLIN};
  while (poll(&input, 1, 0) == 0) ((void (*)(void))code)();
  return 0;
}
