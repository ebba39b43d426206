// Functions to be found by name, and calls whose shape is known.
#include <dlfcn.h>
#include <sys/time.h>

#include "../hazards/check.h"

namespace shop {
KEPT int price(int item) { return item * 3; }
KEPT int price(const char* item) { return static_cast<int>(strlen(item)); }
}  // namespace shop

extern "C" {

KEPT int leaf(int value) { return value + 1; }
KEPT int twice(int value) { return leaf(leaf(value)); }
KEPT int fibonacci(int number) { return number < 2 ? number : fibonacci(number - 1) + fibonacci(number - 2); }
KEPT void never_called() { puts("called"); }
__attribute__((always_inline)) static inline int only_inlined(int value) { return leaf(value) * 2; }

int tail_caller(int);
FUNCTION(tail_caller, "inc %edi; jmp twice");
KEPT int with_tail_call(int value) { return tail_caller(value) + getpid(); }

KEPT int classify(int value) {
  if (value > 10) {  // The paths part here.
    return twice(value);
  }
  return 0;
}

KEPT int loop(long rounds) {
  int sum = 0;
  for (long round = 0; round < rounds; ++round) sum = leaf(sum);
  return sum;
}

KEPT void endless() {
  for (;;) BARRIER();
}
KEPT void exits() { _exit(7); }
KEPT void crashes() { *static_cast<volatile int*>(nullptr) = 0; }
KEPT void executes() { execlp("echo", "echo", "replaced", nullptr); }

KEPT void open_plugin(const char* path) {
  for (int round = 0; round < 2; ++round) {
    void* const plugin = dlopen(path, RTLD_NOW);
    CHECK(plugin != nullptr &&
          reinterpret_cast<int (*)(int)>(dlsym(plugin, "plugin_work"))(round) == round + 1);
    dlclose(plugin);
  }
}
}

int main(int count, char** arguments) {
  const char* const mode = count > 1 ? arguments[1] : "";
  const long number = count > 2 ? atol(arguments[2]) : 100;
  if (strcmp(mode, "endless") == 0) {
    const itimerval cpu_time = {.it_value = {0, 500000}};
    setitimer(ITIMER_VIRTUAL, &cpu_time, nullptr);
    endless();
  }
  if (strcmp(mode, "exits") == 0) exits();
  if (strcmp(mode, "crashes") == 0) crashes();
  if (strcmp(mode, "executes") == 0) executes();
  if (strcmp(mode, "plugin") == 0) open_plugin(arguments[2]);
  char copy[64];
  memcpy(copy, arguments[0], static_cast<size_t>(count));
  int sum = shop::price(1) + shop::price("tea") + fibonacci(5) + only_inlined(1) + loop(number);
  sum += classify(static_cast<int>(number)) + classify(1) + (with_tail_call(1) - getpid());
  printf("%d\n", sum);
}
