// serve() spends its instructions in one function and its time in another.

#include <unistd.h>

struct {
  long hits[4];
} totals;

void nap(int milliseconds) { usleep(milliseconds * 1000); }

void count(int slot) {
  for (int round = 0; round < 1000; ++round) totals.hits[slot] += 2;
}

void serve(void) {
  nap(1);
  count(3);
  nap(60);
  nap(2);
}

int main(void) { serve(); }
