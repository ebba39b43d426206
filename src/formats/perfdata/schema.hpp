#pragma once

// The file's events, as the model's event types. They have the names and fields of weft's own, where weft
// records the same.

#include "formats/ftrace/kernel_tables.hpp"
#include "formats/perfdata/recording.hpp"
#include "model/trace.hpp"

namespace weft::perfdata {

/// Places in Record::values. A tracepoint's own fields are in Record::data.
enum Slot : uint8_t {
  pid_slot,
  tid_slot,
  // Of a switch.
  is_out_slot,
  is_preempted_slot,
  has_ended_slot,
  switch_slot_count,
  // Of a sample. Its extra fields follow, and then its counters.
  ip_slot = is_out_slot,
  period_slot,
  in_kernel_slot,
  user_stack_slot,
  user_flags_slot,
  kernel_stack_slot,
  kernel_flags_slot,
  first_extra_slot,
};

struct SampleKind {
  const EventType* type = nullptr;  ///< Null for an event that has no samples.
  bool has_stacks = false;
  std::vector<size_t> extras;  ///< Places in Sample::extras.
  size_t counter_count = 0, own_counter = 0;
};

struct Schema {
  /// Adds the types to `trace`, with their meanings, and any warnings about them.
  Schema(const Recording& recording, const std::shared_ptr<const ftrace::KernelTables>& tables,
         model::Trace& trace);

  std::vector<SampleKind> samples;  ///< By attribute.
  /// The first has all that the scheduler's analysis needs, and is null if the file does not tell that. The
  /// second is for the other switches, and for those of the idle task.
  const EventType *own_switch = nullptr, *bare_switch = nullptr;
  TypePointer thread_id, number, counter, address, flag, stack_flags, stack;
};

}  // namespace weft::perfdata
