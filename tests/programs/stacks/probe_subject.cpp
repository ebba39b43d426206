// Functions to put probes on. It has no tracepoints, and prints what it has caught and computed.

#include <unistd.h>

#include <csetjmp>
#include <cstdio>
#include <cstring>
#include <string>

#ifdef __clang__
#define UNTOUCHED [[gnu::noinline]]
#else
#define UNTOUCHED [[gnu::noipa]]
#endif

volatile int sink = 0;
std::jmp_buf escape;

extern "C" {

UNTOUCHED int inner(int value) { return value + sink; }
UNTOUCHED int middle(int value) { return inner(value) * 3; }
UNTOUCHED int outer(int value) { return middle(value) * 5; }

UNTOUCHED long many(const char* text, double scale, short small, unsigned char tiny, long fourth, int fifth,
                    int sixth, int seventh) {
  return static_cast<long>(static_cast<double>(std::strlen(text)) * scale) + small + tiny + fourth + fifth +
         sixth + seventh;
}

UNTOUCHED int marker(int value) { return static_cast<int>(lseek(-1, value, SEEK_SET)) + value; }
UNTOUCHED int tail_caller(int value) { return marker(value + 1); }

UNTOUCHED int thrower(int value) {
  if (value == 1) throw value;
  if (value == 2) std::longjmp(escape, 1);
  return value;
}
}

namespace shop {

UNTOUCHED int price(int cents) { return cents + sink; }
UNTOUCHED std::string price(const char* item) { return item; }
[[gnu::always_inline]] inline int rounded(int cents) { return (cents + sink) / 100; }

}  // namespace shop

// NOLINTNEXTLINE(bugprone-exception-escape): only the call with 1 throws.
int main(int count, char** /*words*/) {
  if (count > 1) {
    std::puts("ready");
    std::fflush(stdout);
    std::getchar();
  }
  const int zero = sink;
  long total = outer(zero - 2) + tail_caller(zero + 6) + shop::rounded(shop::price(zero + 250));
  total += many(zero == 0 ? "tea" : "", 2.0, -3, 200, 1L << 40, 5, 6, 7) +
           static_cast<long>(shop::price("milk").size());
  try {
    sink = thrower(zero + 1);
  } catch (int) {
    std::puts("caught");
  }
  std::printf("%ld\n", total);
  if (setjmp(escape) == 0) sink = thrower(sink + 2);
  return thrower(sink + 3) - 3;
}
