// A program with a bug, for the tutorial: it crashes long after the mistake, and somewhere else.

#include <stdio.h>

struct plan {
  long cents;
};

struct account {
  char name[16];
  const struct plan* plan;
};

static const struct plan basic = {900};
static struct account accounts[3];

static void set_name(struct account* account, const char* name) {
  for (int at = 0; name[at] != 0; ++at) account->name[at] = name[at];
}

static long monthly_income(void) {
  long cents = 0;
  for (int id = 0; id < 3; ++id) cents += accounts[id].plan->cents;
  return cents;
}

int main(void) {
  const char* const names[] = {"Ada", "Maximiliane Oberlaender", "Grace"};
  for (int id = 0; id < 3; ++id) {
    accounts[id].plan = &basic;
    set_name(&accounts[id], names[id]);
  }
  printf("%ld cents a month\n", monthly_income());
}
