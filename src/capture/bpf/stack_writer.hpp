#pragma once

#include <map>
#include <span>

#include "capture/bpf/loss_counter.hpp"
#include "capture/bpf/process_table.hpp"
#include "capture/bpf/wait_fields.hpp"
#include "capture/plan.hpp"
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
  };

  StackWriter(Output& output, const BpfPlan& plan, const Tools& tools);

  /// The user stack follows `record` in memory. The event is dated `time_ns`, on the kernel's clock.
  void write(const stack_record& record, uint64_t time_ns);
  LossCounter& losses() { return losses_; }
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
  void write_waker(const stack_record& record, uint64_t time_ns);
  void write_waiter(const stack_record& record, uint64_t time_ns);
  void add_event(const stack_record& record, uint64_t time_ns, ctf_writer::EventId id, const Parts& parts);
  StackFields kernel_stack(KernelStacks::Chain chain);
  StackFields user_stack(const stack_record& record);
  ctf_writer::EventId waiting_id(unsigned shape);

  BpfPlan plan_;
  Tools tools_;
  ctf_writer::EventSink& sink_;
  LossCounter losses_;
  MappingLog log_;
  Unwinder unwinder_;
  uint64_t shift_ns_ = time_namespace_shift_ns();
  ctf_writer::EventId sample_id_, page_fault_id_, waiter_id_, waker_id_, interrupt_id_;
  std::map<unsigned, ctf_writer::EventId> waiting_ids_;  ///< By WaitShape.
  bool has_met_unknown_code_ = false;
};

}  // namespace weft::capture
