#include "analysis/kernel_work.hpp"

#include <algorithm>

namespace weft::analysis {
namespace {

bool any_symbol_has(std::span<const Frame> frames, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(frames, [&](const Frame& frame) {
    return std::ranges::any_of(
        parts, [&](std::string_view part) { return frame.symbol.find(part) != std::string_view::npos; });
  });
}

}  // namespace

size_t count_interrupt_frames(std::span<const Frame> kernel) {
  for (size_t index = 0; index < kernel.size(); ++index) {
    const std::span<const Frame> frame = kernel.subspan(index, 1), inner = kernel.first(index);
    // On its way out of an interrupt, a thread does work of its own, such as taking a signal.
    if (any_symbol_has(frame, {"exit_to_user", "irqentry_exit", "preempt_schedule", "run_ksoftirqd"}))
      return 0;
    if (any_symbol_has(frame, {"irq_exit", "sysvec_", "common_interrupt", "do_IRQ", "apic_timer_interrupt",
                               "el0_interrupt", "el1_interrupt"})) {
      // The kernel's way in is the outermost of the interrupt's frames.
      const auto entry = std::ranges::find_if(kernel.subspan(index), [](const Frame& outer) {
        return any_symbol_has({&outer, 1}, {"asm_sysvec_", "asm_common_interrupt", "asm_fred_", "64_irq"});
      });
      return entry != kernel.end() ? entry - kernel.begin() + 1 : index + 1;
    }
    if (!any_symbol_has(frame, {"local_bh_enable"}) || !any_symbol_has(inner, {"softirq"})) continue;
    const bool is_own_packet =
        any_symbol_has(kernel.subspan(index),
                       {"dev_queue_xmit", "ip_finish_output", "ip6_finish_output", "netif_rx"}) &&
        !any_symbol_has(inner, {"run_timer", "hrtimer_run", "rcu_core", "blk_done", "tasklet_action",
                                "rebalance", "sched_balance_softirq"});
    // An interrupt further out can have sent that packet.
    if (!is_own_packet) return index;
  }
  return 0;
}

bool is_in_reclaim(std::span<const Frame> kernel) {
  return any_symbol_has(
      kernel, {"try_to_free_pages", "try_to_free_mem_cgroup_pages", "direct_reclaim", "node_reclaim",
               "reclaim_throttle", "handle_over_high", "try_to_compact_pages", "direct_compact"});
}

}  // namespace weft::analysis
