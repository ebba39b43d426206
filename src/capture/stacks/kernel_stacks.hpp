#pragma once

#include <optional>
#include <unordered_map>

#include "capture/source.hpp"
#include "capture/stacks/stack_fields.hpp"
#include "formats/ftrace/kernel_symbols.hpp"

namespace weft::capture {

/// Trims the kernel's call chains, and stores the symbols that they need in weft/stack_symbols. All the
/// sources of a recording share one. It reads /proc/kallsyms when it first needs a symbol.
class KernelStacks {
 public:
  using Chain = std::span<const uint64_t>;

  /// The kernel's own bound on a chain.
  static uint32_t most_frames();
  /// What to ask the kernel for, to get `depth` frames and learn whether there are more.
  static uint16_t frames_to_ask(uint32_t depth);

  /// Takes tens of milliseconds, the first time.
  void read_symbols() { symbols(); }

  /// The fields point into `chain`.
  StackFields convert(Chain chain, uint32_t depth);
  /// For a chain that a BPF program has taken of itself.
  Chain without_bpf_program(Chain chain);
  /// For a chain in an interrupt, whose outer frames are those of a thread that is none of the recording's
  /// business. Where that thread ran a soft interrupt of its own accord, the function that did so is kept.
  Chain without_interrupted_code(Chain chain);

  /// Writes the symbols of the addresses that are new since the last call.
  void flush(Output& output);

 private:
  enum class Function : uint8_t { other, tracer, bpf_caller, interrupt_entry, soft_interrupt_caller };
  struct Known {
    Function function;
    bool is_stored = false;
  };

  const ftrace::KernelSymbols& symbols();
  Known& look_up(uint64_t address);

  std::optional<ftrace::KernelSymbols> symbols_;
  uint32_t most_frames_ = most_frames();
  Descriptor file_;
  std::unordered_map<uint64_t, Known> known_;  ///< By address.
  std::vector<uint64_t> unwritten_;
};

}  // namespace weft::capture
