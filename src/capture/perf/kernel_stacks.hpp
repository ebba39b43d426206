#pragma once

#include <unordered_map>

#include "capture/source.hpp"
#include "capture/stacks/stack_fields.hpp"
#include "formats/ftrace/kernel_symbols.hpp"

namespace weft::capture {

/// Trims the kernel's call chains, and stores the symbols that they need in weft/stack_symbols.
class KernelStacks {
 public:
  explicit KernelStacks(Output& output);

  /// The kernel's own bound on a chain.
  static uint32_t most_frames();
  /// What to ask the kernel for, to get `depth` frames and learn whether there are more.
  static uint16_t frames_to_ask(uint32_t depth);

  /// The fields point into `chain`.
  StackFields convert(std::span<const uint64_t> chain, uint32_t depth);
  /// Writes the symbols of the addresses that are new since the last call.
  void flush();

 private:
  bool is_in_tracer(uint64_t address);

  Output& output_;
  ftrace::KernelSymbols symbols_;
  uint32_t most_frames_ = most_frames();
  Descriptor file_;
  std::unordered_map<uint64_t, bool> is_tracer_by_address_;
  std::vector<uint64_t> unwritten_;
};

}  // namespace weft::capture
