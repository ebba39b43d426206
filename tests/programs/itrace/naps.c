// Calls handle() five times. Its fourth call sleeps for 0.3 s.
#include <unistd.h>

__attribute__((noinline)) long fibonacci(long number) {
  return number < 2 ? number : fibonacci(number - 1) + fibonacci(number - 2);
}

__attribute__((noinline)) void nap(void) { usleep(300000); }

__attribute__((noinline)) long handle(int number, long work) {
  if (number == 4) nap();
  return fibonacci(work);
}

int main(int count, char** arguments) {
  for (int number = 1; number <= 5; ++number) handle(number, count > 1 ? 25 : 5);
}
