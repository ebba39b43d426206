// Runs the same code for long enough to have it translated again along its usual path, and then sends every
// branch, loop and indirect transfer the other ways too. The argument is the number of usual rounds.
#include "check.h"

KEPT unsigned long twice(unsigned long value) { return 2 * value; }
KEPT unsigned long negated(unsigned long value) { return -value; }
KEPT unsigned long nested(unsigned long value) { return value % 4 == 0 ? value : nested(value - 1) * 3 + 1; }

static unsigned long (*volatile actions[])(unsigned long) = {twice, negated, nested};
static volatile unsigned long cells[8];

KEPT unsigned long forward(unsigned long value, unsigned choice) { return actions[choice % 3](value); }

KEPT unsigned long play(unsigned long value, unsigned choice) {
  value = actions[choice % 3](value) + forward(value, choice / 3);
  for (unsigned index = 0; index < 8 - choice % 7; ++index) cells[index] += value >> index;
  if (choice & 8) value ^= cells[choice % 8];
  switch (choice % 5) {
    case 0:
      return value + cells[0];
    case 1:
      return value * cells[1];
    case 2:
      return twice(value) - 5;
    case 3:
      return nested(value) ^ 9;
    default:
      return value >> 1;
  }
}

KEPT void forget(void) {
  for (unsigned index = 0; index < 8; ++index) cells[index] = 0;
}

KEPT unsigned long rounds(long count, unsigned step) {
  unsigned long value = 1;
  for (long round = 0; round < count; ++round) value = play(value, round * step) + 1;
  return value;
}

KEPT unsigned long traced(long count) {
  rounds(count, 0);
  forget();
  return rounds(40, 11);
}

int main(int count, char** arguments) { printf("%lu\n", traced(count > 1 ? atol(arguments[1]) : 1000)); }
