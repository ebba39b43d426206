// Functions whose parameters an optimiser moves, drops or replaces. Each is called once.

#include <stdbool.h>
#include <stdio.h>

#define KEPT __attribute__((noinline))

volatile int one = 1;
volatile long sink;

struct pair {
  int low;
  short high;
};
struct wide {
  long first;
  double ratio;
};
struct large {
  long a, b, c;
};

KEPT void escape(void* address) { __asm__ volatile("" : : "r"(address) : "memory"); }

KEPT static int dead(int unused, int quantity, int unit) { return quantity * 100 + unit; }

KEPT static long constant(long factor, const char* label, long amount) {
  for (long round = 0; round < amount; ++round) sink += factor * label[round % 3];
  return amount * factor;
}

KEPT static int promoted(const struct pair* pair, int extra) { return pair->low + extra; }

KEPT static int ignored(int amount) {
  sink += amount;
  return amount * 1000 + one;
}

KEPT long addressed(long count, bool is_urgent, signed char level) {
  escape(&count);
  return count + is_urgent + level;
}

KEPT long changed(long count, long other) {
  count += 5;
  sink = count * other;
  escape(0);
  return count;
}

KEPT long reassigned(long copy, long original) {
  copy = original;
  escape(&copy);
  return copy;
}

KEPT long overwritten(long fixed, long copy, long original) {
  fixed = 5;
  copy = original;
  sink = fixed * copy;
  return sink;
}

KEPT static long clamped(long limit, long fixed, long amount) {
  if (limit > 100) limit = 100;
  fixed = 9;
  return sink = limit * amount + fixed;
}

KEPT long swapped(long left, long right) {
  const long old_left = left;
  left = right;
  right = old_left;
  return sink = left - 2 * right;
}

KEPT long stacked(int a, double x, int b, int c, int d, int e, int f, short g, const char* h) {
  escape(0);
  return a + (long)x + b + c + d + e + f + g + h[0];
}

KEPT struct large shaped(struct pair pair, struct wide wide, struct large large, unsigned last) {
  escape(0);
  return (struct large){pair.low + pair.high, wide.first + (long)wide.ratio,
                        large.a + large.b + large.c + last};
}

KEPT long unread(struct large large, long amount) { return sink = amount; }

/* gcc 12 crashes if this call shares a function with that of `foreign`. */
KEPT void call_unread(void) { sink = unread((struct large){37 * one, 38 * one, 39 * one}, 41 * one); }

KEPT __attribute__((ms_abi)) int foreign(int left, int right) { return left - right; }

int main(void) {
  const struct pair pair = {30 * one, (short)(-31 * one)};
  sink = dead(9 * one, one, 2 * one);
  sink = constant(7, "tea", 6 * one);
  sink = promoted(&pair, 4 * one);
  ignored(8 * one);
  sink = addressed(40 * one, one, (signed char)(-3 * one));
  sink = changed(50 * one, 2 * one);
  sink = reassigned(60 * one, 61 * one);
  sink = overwritten(62 * one, 63 * one, 64 * one);
  call_unread();
  sink = clamped(500, 65 * one, 2 * one);
  sink = swapped(66 * one, 67 * one);
  sink =
      stacked(one, one, 2 * one, 3 * one, 4 * one, 5 * one, 6 * one, (short)(-7 * one), &"a milk"[2 * one]);
  const struct large result =
      shaped(pair, (struct wide){32 * one, one}, (struct large){33 * one, 34 * one, 35 * one}, 36 * one);
  sink = result.a + result.b + result.c + foreign(70 * one, 71 * one);
  return 0;
}
