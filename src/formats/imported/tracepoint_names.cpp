#include "formats/imported/tracepoint_names.hpp"

#include "base/names.hpp"
#include "base/text.hpp"

namespace weft::imported {
namespace {

/// Each system, and then patterns for its events. The first match counts.
constexpr std::string_view systems_and_patterns[] = {
    "ftrace print bprint bputs function funcgraph_* kernel_stack user_stack hwlat osnoise timerlat",
    "raw_syscalls sys_enter sys_exit",
    "syscalls sys_enter_* sys_exit_*",
    "power cpu_idle* cpu_frequency* clock_* suspend_resume wakeup_source_* device_pm_* pstate_sample",
    "power gpu_frequency pm_qos_* dev_pm_qos_* power_domain_* powernv_throttle",
    "irq irq_handler_* softirq_* tasklet_*",
    "irq_vectors local_timer_* reschedule_* call_function_* irq_work_* vector_* spurious_apic_*",
    "preemptirq irq_disable irq_enable preempt_disable preempt_enable",
    "timer timer_* hrtimer_* itimer_* tick_stop",
    "kmem kmalloc* kfree kmem_cache_* mm_page_* rss_stat",
    "vmscan mm_vmscan_* mm_shrink_slab_*",
    "compaction mm_compaction_*",
    "filemap mm_filemap_* filemap_* file_check_and_advance_wb_err",
    "pagemap mm_lru_*",
    "migrate mm_migrate_*",
    "exceptions page_fault_*",
    "oom oom_score_adj_update mark_victim",
    "skb kfree_skb consume_skb skb_*",
    "net net_dev_* netif_* napi_gro_*",
    "sock inet_sock_* sock_* sk_data_ready",
    "lock lock_* contention_*",
    "printk console",
    "gpu_scheduler drm_sched_* drm_run_job",
    "writeback writeback_* balance_dirty_pages wbc_writepage global_dirty_state",
    "thermal_power_allocator thermal_power_allocator*",
    "thermal cdev_update",
};

/// Systems whose events start with the system's name.
constexpr std::string_view prefix_systems[] = {
    "sched", "task",    "signal", "workqueue", "block",     "ext4",      "f2fs",      "btrfs",  "xfs",
    "jbd2",  "binder",  "ipi",    "rcu",       "tcp",       "udp",       "napi",      "kvm",    "cgroup",
    "clk",   "thermal", "i915",   "drm",       "dma_fence", "amdgpu",    "scsi",      "nvme",   "i2c",
    "spi",   "mmc",     "module", "cpuhp",     "tlb",       "regulator", "mmap_lock", "regmap", "io_uring",
    "rpm",   "gpio",    "csd",    "nfs",       "nfs4",      "x86_fpu",   "gpu_mem",   "rseq",   "devfreq"};

std::string_view system_of(std::string_view name) {
  for (std::string_view row : systems_and_patterns) {
    const std::string_view system = take_until(row, ' ');
    while (!row.empty()) {
      if (glob_matches(take_until(row, ' '), name)) return system;
    }
  }
  for (const std::string_view system : prefix_systems) {
    if (name.starts_with(system) && name.substr(system.size()).starts_with('_')) return system;
  }
  return "unknown";
}

}  // namespace

std::string tracepoint_name(std::string_view name) {
  if (name.find(':') != std::string_view::npos) return std::string(name);
  return std::string(system_of(name)).append(":").append(name);
}

}  // namespace weft::imported
