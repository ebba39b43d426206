#pragma once

#include <map>
#include <span>

#include "capture/bpf/loss_counter.hpp"
#include "capture/bpf/process_table.hpp"
#include "capture/bpf/wait_fields.hpp"
#include "capture/plan.hpp"
#include "capture/python/python_stacks.hpp"
#include "capture/stacks/kernel_stacks.hpp"
#include "capture/stacks/unwinder.hpp"

namespace weft::capture {

/// Unwinds the programs' copies of stacks, and writes the addresses as stack: and cpu: events. The copies
/// themselves go no further.
class StackWriter {
 public:
  struct Tools {
    CodeFiles& files;
    ProcessTable& processes;
    KernelStacks& kernel_stacks;
    const BpfPrograms& programs;
  };

  StackWriter(Output& output, const BpfPlan& plan, const Tools& tools);

  /// The user stack follows `record` in memory. The event is dated `time_ns`, on the kernel's clock.
  void write(const stack_record& record, uint64_t time_ns);
  /// Takes each record after the ProcessTable has.
  void apply(const process_record& record) { python_.apply(record); }
  /// Unwinds it and writes no event, so that its frames are known by the time that they are needed.
  void preview(const stack_record& record) { user_stack(record); }
  const PythonProcesses& python_processes() const { return python_.processes(); }
  MappingLog& mapping_log() { return log_; }
  LossCounter& losses() { return losses_; }
  bool has_met_runtime() const { return unwinder_.has_met_runtime(); }
  void write_side_files() { log_.store_files(); }
  /// Whether a thread has run outside every known mapping since the last call.
  bool take_unknown_code() { return std::exchange(has_met_unknown_code_, false); }

 private:
  struct Parts {
    std::string_view context;
    std::optional<StackFields> kernel, user;
    std::string_view fields;
  };

  void write_sample(const stack_record& record, uint64_t time_ns);
  void write_crash(const stack_record& record, uint64_t time_ns);
  void write_waker(const stack_record& record, uint64_t time_ns);
  void write_waiter(const stack_record& record, uint64_t time_ns);
  void add_event(const stack_record& record, uint64_t time_ns, ctf_writer::EventId id, const Parts& parts);
  StackFields kernel_stack(KernelStacks::Chain chain);
  StackFields user_stack(const stack_record& record);
  StackFields native_stack(const stack_record& record, AddressSpace& space, size_t depth);
  /// `shape` is a WaitShape, and empty for a wait that has ended.
  ctf_writer::EventId waiter_id(std::optional<unsigned> shape, bool has_gil_holder);

  BpfPlan plan_;
  Tools tools_;
  ctf_writer::EventSink& sink_;
  LossCounter losses_;
  MappingLog log_;
  Unwinder unwinder_;
  PythonStacks python_;
  std::optional<int32_t> gil_holder_;  ///< Of the last user_stack().
  uint64_t shift_ns_ = time_namespace_shift_ns();
  ctf_writer::EventId sample_id_, page_fault_id_, waiter_id_, waker_id_, interrupt_id_;
  std::map<std::pair<std::optional<unsigned>, bool>, ctf_writer::EventId> other_waiter_ids_;
  std::optional<ctf_writer::EventId> crash_ids_[2];  ///< Without an address, and with one.
  bool has_met_unknown_code_ = false;
};

}  // namespace weft::capture
