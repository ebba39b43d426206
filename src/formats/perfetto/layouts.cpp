#include "formats/perfetto/layouts.hpp"

#include <cctype>

#include "base/names.hpp"
#include "base/text.hpp"
#include "formats/imported/tracepoint_names.hpp"

namespace weft::perfetto {
namespace {

struct KnownLayout {
  uint32_t number;
  std::string_view name, fields;
};

constexpr std::string_view wake_fields = "comm:S pid:I prio:I success:i target_cpu:I";
constexpr std::string_view clock_fields = "name:s state:u cpu_id:u";
constexpr std::string_view request_fields = "dev:u sector:u nr_sector:u bytes:u rwbs:s comm:s cmd:s";
constexpr std::string_view io_fields = "dev:u sector:u nr_sector:u bytes:u ioprio:u rwbs:s comm:s cmd:s";
constexpr std::string_view write_begin_fields = "dev:u ino:u pos:i len:u flags:u";
constexpr std::string_view write_end_fields = "dev:u ino:u pos:i len:u copied:u";
constexpr std::string_view page_cache_fields = "pfn:u i_ino:u index:u s_dev:u page:x";
constexpr std::string_view fence_fields = "context:u driver:s seqno:u timeline:s";
constexpr std::string_view file_start_fields = "bytes:i cmdline:s i_size:i ino:u offset:i pathbuf:s pid:i";
constexpr std::string_view file_end_fields = "bytes:i ino:u offset:i";

constexpr KnownLayout known_layouts[] = {
    {3, "print", "ip:x buf:S"},
    {4, "sched_switch", "prev_comm:S prev_pid:I prev_prio:I prev_state:I next_comm:S next_pid:I next_prio:I"},
    {11, "cpu_frequency", "state:U cpu_id:U"},
    {12, "cpu_frequency_limits", "min_freq:u max_freq:u cpu_id:u"},
    {13, "cpu_idle", "state:U cpu_id:U"},
    {14, "clock_enable", clock_fields},
    {15, "clock_disable", clock_fields},
    {16, "clock_set_rate", clock_fields},
    {17, "sched_wakeup", wake_fields},
    {18, "sched_blocked_reason", "pid:i caller:k io_wait:u"},
    {19, "sched_cpu_hotplug", "affected_cpu:i error:i status:i"},
    {20, "sched_waking", wake_fields},
    {21, "ipi_entry", "reason:s"},
    {22, "ipi_exit", "reason:s"},
    {23, "ipi_raise", "target_cpus:u reason:s"},
    {24, "softirq_entry", "vec:u"},
    {25, "softirq_exit", "vec:u"},
    {26, "softirq_raise", "vec:u"},
    {35, "lowmemorykiller:lowmemory_kill", "comm:s pid:i pagecache_size:i pagecache_limit:i free:i"},
    {36, "irq_handler_entry", "irq:i name:s handler:u"},
    {37, "irq_handler_exit", "irq:i ret:i"},
    {41, "ext4_da_write_begin", write_begin_fields},
    {42, "ext4_da_write_end", write_end_fields},
    {43, "ext4_sync_file_enter", "dev:u ino:u parent:u datasync:i"},
    {44, "ext4_sync_file_exit", "dev:u ino:u ret:i"},
    {45, "block_rq_issue", request_fields},
    {46, "mm_vmscan_direct_reclaim_begin", "order:i may_writepage:i gfp_flags:x"},
    {47, "mm_vmscan_direct_reclaim_end", "nr_reclaimed:u"},
    {48, "mm_vmscan_kswapd_wake", "nid:i order:i zid:i"},
    {49, "mm_vmscan_kswapd_sleep", "nid:i"},
    {50, "binder_transaction", "debug_id:i target_node:i to_proc:i to_thread:i reply:i code:u flags:x"},
    {51, "binder_transaction_received", "debug_id:i"},
    {52, "binder_set_priority", "proc:i thread:i old_prio:u new_prio:u desired_prio:u"},
    {53, "binder_lock", "tag:s"},
    {54, "binder_locked", "tag:s"},
    {55, "binder_unlock", "tag:s"},
    {56, "workqueue_activate_work", "work:x function:k"},
    {57, "workqueue_execute_end", "work:x function:k"},
    {58, "workqueue_execute_start", "work:x function:k"},
    {59, "workqueue_queue_work", "work:x function:k - req_cpu:i cpu:i workqueue:s"},
    {67, "cgroup_attach_task", "dst_root:i dst_id:i pid:i comm:s cname:s dst_level:i dst_path:s"},
    {68, "cgroup_mkdir", "root:i id:i cname:s level:i path:s"},
    {70, "cgroup_rmdir", "root:i id:i cname:s level:i path:s"},
    {97, "mm_filemap_add_to_page_cache", page_cache_fields},
    {98, "mm_filemap_delete_from_page_cache", page_cache_fields},
    {99, "mm_compaction_begin", "zone_start:x migrate_pfn:x free_pfn:x zone_end:x sync:u"},
    {103, "mm_compaction_end", "zone_start:x migrate_pfn:x free_pfn:x zone_end:x sync:u status:i"},
    {113, "suspend_resume", "action:s val:i start:u"},
    {114, "sched_wakeup_new", wake_fields},
    {117, "block_bio_complete", "dev:u sector:u nr_sector:u error:i rwbs:s"},
    {119, "block_bio_queue", "dev:u sector:u nr_sector:u rwbs:s comm:s"},
    {122, "block_getrq", "dev:u sector:u nr_sector:u rwbs:s comm:s"},
    {125, "block_rq_complete", "dev:u sector:u nr_sector:u errors:i rwbs:s cmd:s error:i"},
    {126, "block_rq_insert", request_fields},
    {129, "block_rq_requeue", "dev:u sector:u nr_sector:u errors:i rwbs:s cmd:s"},
    {207, "ext4_readpage", "dev:u ino:u index:u"},
    {219, "ext4_write_begin", "dev:u ino:u pos:i len:u flags:u"},
    {230, "ext4_write_end", "dev:u ino:u pos:i len:u copied:u"},
    {235, "task_newtask", "pid:I comm:S clone_flags:x oom_score_adj:i"},
    {236, "task_rename", "pid:i oldcomm:s newcomm:S oom_score_adj:i"},
    {237, "sched_process_exec", "filename:s pid:i old_pid:i"},
    {238, "sched_process_exit", "comm:s pid:i tgid:i prio:i"},
    {239, "sched_process_fork", "parent_comm:s parent_pid:i child_comm:s child_pid:i"},
    {240, "sched_process_free", "comm:s pid:i prio:i"},
    {241, "sched_process_hang", "comm:s pid:i"},
    {242, "sched_process_wait", "comm:s pid:i prio:i"},
    {251, "f2fs_readpage", "dev:u ino:u index:u blkaddr:u type:i dir:i dirty:i uptodate:i"},
    {255, "f2fs_sync_file_enter", "dev:u ino:u pino:u mode:u size:i nlink:u blocks:u advise:u"},
    {256, "f2fs_sync_file_exit", "dev:u ino:u need_cp:u datasync:i ret:i cp_reason:i"},
    {271, "f2fs_write_begin", write_begin_fields},
    {273, "f2fs_write_end", write_end_fields},
    {298, "kfree", "call_site:k ptr:x"},
    {299, "kmalloc", "bytes_alloc:u bytes_req:u call_site:k gfp_flags:x ptr:x"},
    {301, "kmem_cache_alloc", "bytes_alloc:u bytes_req:u call_site:k gfp_flags:x ptr:x"},
    {303, "kmem_cache_free", "call_site:k ptr:x"},
    {307, "mm_page_alloc", "gfp_flags:x migratetype:i order:u page:x pfn:u"},
    {310, "mm_page_free", "order:u page:x pfn:u"},
    {313, "rss_stat", "member:i size:i curr:u mm_id:u"},
    {320, "clk_enable", "name:s"},
    {321, "clk_disable", "name:s"},
    {322, "clk_set_rate", "name:s rate:u"},
    {323, "binder_transaction_alloc_buf", "data_size:u debug_id:i offsets_size:u extra_buffers_size:u"},
    {324, "signal_deliver", "code:i sa_flags:x sig:i"},
    {325, "signal_generate", "code:i comm:s group:i pid:i result:i sig:i"},
    {326, "oom_score_adj_update", "comm:s oom_score_adj:i pid:i"},
    {329, "sys_enter", "id:I args:a"},
    {330, "sys_exit", "id:I ret:I"},
    {332, "gpu_frequency", "gpu_id:u state:u"},
    {334, "mark_victim", "pid:i"},
    {335, "ion:ion_stat", "buffer_id:u len:i total_allocated:u"},
    {340, "gpu_mem_total", "gpu_id:u pid:u size:u"},
    {341, "thermal_temperature", "id:i temp:i temp_prev:i thermal_zone:s"},
    {342, "cdev_update", "target:u type:s"},
    {343, "cpuhp_exit", "cpu:u idx:i ret:i state:i"},
    {345, "cpuhp_enter", "cpu:u fun:k idx:i target:i"},
    {351, "dmabuf_heap:dma_heap_stat", "inode:u len:i total_allocated:u"},
    {353, "sched_pi_setprio", "comm:s newprio:i oldprio:i pid:i"},
    {359, "synthetic:rss_stat_throttled", "curr:u member:i mm_id:u size:i"},
    {360, "netif_receive_skb", "len:u name:s skbaddr:x"},
    {361, "net_dev_xmit", "len:u name:s rc:i skbaddr:x"},
    {362, "inet_sock_set_state",
     "daddr:x dport:u family:u newstate:i oldstate:i protocol:u saddr:x skaddr:x sport:u"},
    {363, "tcp_retransmit_skb", "daddr:x dport:u saddr:x skaddr:x skbaddr:x sport:u state:i"},
    {367, "kfree_skb", "location:k protocol:u skbaddr:x"},
    {404, "wakeup_source_activate", "name:s state:x"},
    {405, "wakeup_source_deactivate", "name:s state:x"},
    {408, "console", "msg:s"},
    {409, "drm_vblank_event", "crtc:i high_prec:u seq:u time:i"},
    {414, "dma_fence_init", fence_fields},
    {415, "dma_fence_emit", fence_fields},
    {416, "dma_fence_signaled", fence_fields},
    {417, "dma_fence_wait_start", fence_fields},
    {418, "dma_fence_wait_end", fence_fields},
    {431, "android_fs:android_fs_dataread_end", file_end_fields},
    {432, "android_fs:android_fs_dataread_start", file_start_fields},
    {433, "android_fs:android_fs_datawrite_end", file_end_fields},
    {434, "android_fs:android_fs_datawrite_start", file_start_fields},
    {437, "funcgraph_entry", "depth:I func:k"},
    {438, "funcgraph_exit", "calltime:u depth:I func:k overrun:u rettime:u"},
    {443, "mm_shrink_slab_start",
     "cache_items:u delta:u gfp_flags:x lru_pgs:u nr_objects_to_shrink:i pgs_scanned:u shr:x shrink:k "
     "total_scan:u nid:i priority:i"},
    {444, "mm_shrink_slab_end", "new_scan:i retval:i shr:x shrink:k total_scan:i unused_scan:i nid:i"},
    {485, "binder_command", "cmd:u"},
    {486, "binder_return", "cmd:u"},
    {491, "sched_migrate_task", "comm:s pid:I prio:i orig_cpu:I dest_cpu:I running:i load:u"},
    {504, "device_pm_callback_start", "device:s driver:s parent:s pm_ops:s event:i"},
    {505, "device_pm_callback_end", "device:s driver:s error:i"},
    {541, "devfreq_frequency", "dev_name:s freq:u prev_freq:u busy_time:u total_time:u"},
    {546, "block_io_start", io_fields},
    {547, "block_io_done", io_fields},
    {551, "hrtimer_start", "hrtimer:x function:k expires:i softexpires:i mode:u"},
    {552, "hrtimer_cancel", "hrtimer:x"},
    {553, "hrtimer_expire_entry", "hrtimer:x now:i function:k"},
    {554, "hrtimer_expire_exit", "hrtimer:x"},
    {555, "timer_start", "timer:x function:k expires:u now:u deferrable:u flags:x bucket_expiry:u"},
    {556, "timer_cancel", "timer:x"},
    {557, "timer_expire_entry", "timer:x now:u function:k baseclk:u"},
    {558, "timer_expire_exit", "timer:x"},
    {559, "local_timer_entry", "vector:i"},
    {560, "local_timer_exit", "vector:i"},
    {607, "mm_vmscan_memcg_reclaim_begin", "order:i may_writepage:i gfp_flags:x"},
    {608, "mm_vmscan_memcg_reclaim_end", "nr_reclaimed:u"},
};

}  // namespace

Layout::Layout(std::string event_name, std::string_view fields) : name(std::move(event_name)) {
  while (!fields.empty()) {
    std::string_view word = take_until(fields, ' ');
    Slot& slot = slots_.emplace_back(Slot{std::string(take_until(word, ':'))});
    if (word.empty()) continue;
    slot.kind = static_cast<char>(std::tolower(word[0]));
    slot.is_required = slot.kind != word[0];
  }
}

void Layout::add_fields(std::string_view message, const IncrementalState& state, imported::Fields& fields) {
  for (Slot& slot : slots_) slot.latest = {};
  addresses_.clear();
  for (const WireField& field : Message(message)) {
    if (field.number > slots_.size()) continue;
    Slot& slot = slots_[field.number - 1];
    slot.latest = field;
    if (slot.kind == 'a') for_each_varint(field, [&](uint64_t address) { addresses_.push_back(address); });
  }
  for (const auto& [field_name, kind, is_required, field] : slots_) {
    if (field.number == 0 && !is_required) continue;
    switch (kind) {
      case 'i':
        fields.add_signed(field_name, field.int64());
        break;
      case 'u':
        fields.add_unsigned(field_name, field.value);
        break;
      case 's':
        fields.add_text(field_name, field.bytes);
        break;
      case 'a':
        fields.add_addresses(field_name, addresses_);
        break;
      case 'k':
        if (state.has_kernel_symbols()) {
          fields.add_text(field_name, state.find(Interned::kernel_symbols, field.value));
          break;
        }
        // Without `symbolize_ksyms`, the recorder writes a number of its own in place of the address.
        if (field.value != 0 && field.value <= UINT16_MAX) {
          fields.add_text(field_name, "[unknown]");
          break;
        }
        [[fallthrough]];
      case 'x':
        fields.add_address(field_name, field.value);
        break;
      default:
        break;
    }
  }
}

std::optional<Layout> known_layout(uint32_t number) {
  const auto* const known = std::ranges::find(known_layouts, number, &KnownLayout::number);
  if (known == std::end(known_layouts)) return {};
  return Layout(imported::tracepoint_name(known->name), known->fields);
}

Layout described_layout(std::string_view descriptor) {
  // The types of FieldDescriptorProto.
  constexpr uint64_t int64_type = 3, int32_type = 5, string_type = 9;
  const std::string_view system = find_field(descriptor, 3).bytes, message = find_field(descriptor, 2).bytes;
  std::vector<std::string> words;
  for (const WireField& field : Message(message)) {
    if (field.number != 2) continue;
    const uint64_t number = find_field(field.bytes, 3).value, type = find_field(field.bytes, 5).value;
    if (number == 0 || number > imported::Fields::max_count) continue;
    words.resize(std::max<size_t>(words.size(), number), "-");
    words[number - 1] =
        c_identifier(find_field(field.bytes, 1).bytes) + (type == string_type                        ? ":s"
                                                          : type == int64_type || type == int32_type ? ":i"
                                                                                                     : ":u");
  }
  std::string fields;
  for (const std::string& word : words) fields.append(word).append(" ");
  const std::string name(find_field(message, 1).bytes);
  return {system.empty() ? imported::tracepoint_name(name) : std::string(system) + ':' + name, fields};
}

}  // namespace weft::perfetto
