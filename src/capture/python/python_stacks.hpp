#pragma once

#include "capture/python/code_table.hpp"
#include "capture/python/processes.hpp"
#include "capture/stacks/stack_fields.hpp"

namespace weft::capture {

/// Puts the frames that programs/python.h has read in the place of the interpreter's native ones.
class PythonStacks {
 public:
  /// A thread's native stack.
  struct Native {
    StackFields stack;
    std::span<const uint64_t> stack_pointers;  ///< Of each frame.
    AddressSpace& space;
  };
  struct Merged {
    StackFields stack;  ///< Valid until the next call.
    /// Set if the thread was queuing for the GIL: the thread that had it, or 0 if that is not known.
    std::optional<int32_t> gil_holder;
  };

  PythonStacks(const BpfPrograms& programs, Output& output, CodeFiles& files, ProcessTable& table)
      : processes_(programs, output, files, table), code_(programs, output) {}

  /// Takes each record after the ProcessTable has.
  void apply(const process_record& record) { processes_.apply(record); }
  const PythonProcesses& processes() const { return processes_; }
  /// For a record with a `python_size`. The result has at most `depth` frames.
  Merged merge(const stack_record& record, const Native& native, size_t depth);

 private:
  bool interleave(const PythonProcess& process, const Native& native, std::span<const python_frame> rest);
  void add_functions(std::span<const python_frame> frames);

  PythonProcesses processes_;
  PythonCodeTable code_;
  python_stack copy_{};
  std::vector<uint64_t> merged_;
  std::string_view mark_;  ///< The frame that is yet to go before the innermost function; empty for none.
};

}  // namespace weft::capture
