#pragma once

#include "itrace/access_list.hpp"
#include "itrace/x86/extended_state.hpp"
#include "itrace/x86/memory_use.hpp"

namespace weft::itrace::x86 {

/// Works out the accesses of a single-stepped instruction from the state before it and after it.
class StepAccesses {
 public:
  /// `read_vectors` is called only if the accesses depend on vector or mask registers.
  StepAccesses(MemoryUse use, const Registers& before, const AddressSpace& space,
               const std::function<VectorRegisters()>& read_vectors);

  bool is_atomic() const { return use_.is_atomic; }
  /// Adds the accesses of the instruction, which has completed.
  void add_to(AccessList& list, const Registers& after) const;
  /// The same, for one that has not. Only a rep instruction has any.
  void add_partial_to(AccessList& list, const Registers& after) const {
    if (use_.form == MemoryUse::Form::repeated) add_to(list, after);
  }

 private:
  struct Part {
    const Access* access;
    Range range;
    std::vector<uint8_t> bytes;  ///< Of a read, as they were before the instruction.
  };

  uint64_t address_of(const Access& access, uint64_t extra_offset = 0) const;
  void find_parts(const Access& access, const std::function<VectorRegisters()>& read_vectors);
  uint64_t mask_of(const VectorRegisters& vectors) const;
  void add_part(const Access& access, uint64_t address, uint64_t size);
  void add_repetitions(AccessList& list, const Registers& after) const;

  MemoryUse use_;
  Registers before_;
  const AddressSpace& space_;
  std::vector<Part> parts_;
};

}  // namespace weft::itrace::x86
