#pragma once

#include <array>
#include <optional>
#include <span>

#include "capture/bpf/loss_counter.hpp"
#include "capture/bpf/wait_fields.hpp"

namespace weft::capture {

/// Writes the records of the CPUs' rings as the kernel's own sched: events.
///
/// A packet's header is larger than a switch, and each switch would begin a packet if packets were of one
/// thread. So these have none, and each event says whose it is.
class SchedulerWriter {
 public:
  /// The names of the events.
  static constexpr std::array event_names = {"sched:sched_switch", "sched:sched_waking",
                                             "sched:sched_wakeup_new", "sched:sched_process_exec"};

  explicit SchedulerWriter(ctf_writer::EventSink& sink);

  void write(std::span<const std::byte> record);
  LossCounter& losses() { return losses_; }
  /// A thread has entered the recorded cgroup, or left it.
  void write_membership(const process_record& record);

 private:
  void write_switch(const switch_record& record);
  void write_wakeup(const wake_record& record);
  void write_exec(const exec_record& record);
  void write_throttle(const throttle_record& record);
  std::byte* add_event(const record_header& header, ctf_writer::EventId id, size_t size);
  ctf_writer::EventId own_switch_id(unsigned shape);

  ctf_writer::EventSink& sink_;
  LossCounter losses_;
  uint64_t shift_ns_ = time_namespace_shift_ns();
  std::array<std::optional<ctf_writer::EventId>, wait_shape_count> own_switch_ids_;
  std::optional<ctf_writer::EventId> throttled_id_;
  ctf_writer::EventId bystander_switch_id_, waking_id_, wakeup_new_id_, exec_id_;
};

}  // namespace weft::capture
