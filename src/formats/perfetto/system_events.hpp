#pragma once

#include "formats/perfetto/layouts.hpp"

namespace weft::perfetto {

/// What Perfetto's service polls from the system: processes, memory, the GPU's counters and Android's log.
/// Each function takes the message of its name.
class SystemEvents {
 public:
  SystemEvents(imported::Importer& importer, const Clocks& clocks) : importer_(importer), clocks_(clocks) {}

  void add_system_info(std::string_view message);
  void add_process_tree(std::string_view message);
  void add_process_stats(std::string_view message, int64_t time_ns);
  void add_sys_stats(std::string_view message, int64_t time_ns);
  void add_gpu_counter_event(std::string_view message, int64_t time_ns);
  void add_android_log(std::string_view message);

 private:
  imported::Importer& importer_;
  const Clocks& clocks_;
  imported::Fields fields_;
  IncrementalState no_state_;
  std::map<uint64_t, std::string> gpu_counters_;
  Layout process_stats_ = {
      "procfs:process",
      "- vm_size_kb:u vm_rss_kb:u rss_anon_kb:u rss_file_kb:u rss_shmem_kb:u vm_swap_kb:u "
      "vm_locked_kb:u vm_hwm_kb:u oom_score_adj:i"};
  Layout cpu_times_ = {
      "procfs:cpu_times",
      "cpu_id:U user_ns:u nice_ns:u system_ns:u idle_ns:u io_wait_ns:u irq_ns:u softirq_ns:u "
      "steal_ns:u"};
  Layout log_ = {"android:log", "log_id:u - - uid:i - tag:s priority:u message:s"};
};

}  // namespace weft::perfetto
