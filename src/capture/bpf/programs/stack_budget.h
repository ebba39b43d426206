#pragma once

// Which waits get their stacks recorded.
//
// Every long wait does, and a sample of the short ones: at each of a thread's sites, one for every
// millisecond of waiting, and the first after a few milliseconds without.
//
// Each CPU has a budget for that, so that thousands of threads cannot make it costly. As the budget runs out,
// the short waits go without first, and then the long ones that are usual for their thread and site.

#include "capture/bpf/programs/state.h"

enum {
  NOTABLE_WAIT_NS = 200 * 1000,
  LONG_WAIT_NS = 1000 * 1000,
  SAMPLE_PERIOD_MS = 8,
  /// What a wait's stacks take from the budget, which grows with the clock: 2,000 waits a second.
  STACK_PRICE_NS = 500 * 1000,
  /// How far ahead each class of wait may spend.
  SHORT_CREDIT_NS = 1000 * 1000 * 1000,
  LONG_CREDIT_NS = 1500 * 1000 * 1000,
  UNUSUAL_CREDIT_NS = 2000 * 1000 * 1000,
};

static __always_inline bool wants_stack(struct cpu_state* cpu, struct thread* thread, __u64 now_ns) {
  // Another CPU's reading of the clock can be the later one.
  const __u64 wait_ns = now_ns > thread->off_cpu_since_ns ? now_ns - thread->off_cpu_since_ns : 0;
  const __u16 site = thread->wait.site;
  struct site_history* const history = &thread->sites[site % SITE_SLOTS];
  // Shifts stand in for divisions by a thousand and a million.
  const __u32 wait_us = wait_ns >> 40 != 0 ? 1U << 30 : (__u32)(wait_ns >> 10);
  const __u16 now_ms = (__u16)(now_ns >> 20);
  const bool is_new = history->site != site;
  const bool is_unusual = is_new || wait_us > 2 * history->typical_us;
  history->typical_us = is_new ? wait_us : history->typical_us - history->typical_us / 8 + wait_us / 8;
  history->site = site;
  history->unsampled_us += wait_us;

  const bool is_due = history->unsampled_us >= LONG_WAIT_NS >> 10 ||
                      (site != 0 && (__u16)(now_ms - history->sampled_ms) >= SAMPLE_PERIOD_MS);
  if (wait_ns < NOTABLE_WAIT_NS && !is_due) return false;
  const __u64 credit_ns = wait_ns < LONG_WAIT_NS ? SHORT_CREDIT_NS
                          : is_unusual           ? UNUSUAL_CREDIT_NS
                                                 : LONG_CREDIT_NS;
  const __u64 spent_until_ns = cpu->budget_spent_until_ns > now_ns ? cpu->budget_spent_until_ns : now_ns;
  if (spent_until_ns - now_ns > credit_ns) return false;
  cpu->budget_spent_until_ns = spent_until_ns + STACK_PRICE_NS;
  history->sampled_ms = now_ms;
  history->unsampled_us = 0;
  return true;
}
