/* Two functions that have left the stack by the time that they sleep. */

#include <unistd.h>

__attribute__((noinline)) int doze(unsigned microseconds) { return usleep(microseconds) + 1; }
__attribute__((noinline)) int jump_within(unsigned microseconds) { return doze(microseconds + 1); }
__attribute__((noinline)) int jump_to_libc(unsigned microseconds) { return usleep(microseconds + 1); }

int main(int count, char** arguments) {
  (void)arguments;
  return jump_within((unsigned)count * 10000) + jump_to_libc((unsigned)count * 10000) != 1;
}
