#pragma once

#include <array>

#include "capture/probes/x86/instruction.hpp"
#include "symbols/signature.hpp"

namespace weft::capture {

/// Follows a function's arguments as its first instructions copy them between registers and the stack.
/// Offsets count from the stack pointer on entry.
class CopyTracker {
 public:
  static constexpr uint8_t register_count = 16;
  /// Where the caller's part of the stack starts.
  static constexpr int64_t caller_offset = 8;

  /// What a register or a slot of the stack holds.
  struct Content {
    /// Where its first `size` bytes were on entry, if they are an argument's.
    symbols::Location origin;
    uint32_t size = 0;
    std::optional<int64_t> stack_offset;  ///< If it is an address on the stack.

    Content part(int64_t skipped, uint32_t bytes) const;
    symbols::Location origin_of(uint32_t bytes) const { return size >= bytes ? origin : symbols::Location{}; }
  };
  using Registers = std::array<Content, register_count>;
  enum Age : uint8_t { first, latest };

  explicit CopyTracker(std::span<const uint8_t> argument_registers);

  void run(const Instruction& instruction);

  const Registers& registers() const { return registers_; }
  Content load(int64_t offset, uint32_t size) const;
  // These return nothing for a register or slot that has not been written.
  const std::optional<Content>& first_written_to(uint8_t number) const { return first_written_[number]; }
  std::optional<Content> stored_at(int64_t offset, uint32_t size, Age age) const;

 private:
  struct Store {
    int64_t offset;
    uint32_t size;
    Content content;
  };

  std::optional<int64_t> slot_of(const ZydisDecodedOperand& operand) const;
  Content read(const ZydisDecodedOperand& operand) const;
  void write(const ZydisDecodedOperand& operand, const Content& content);
  Content calculate(const Instruction& instruction) const;

  Registers registers_;
  std::array<std::optional<Content>, register_count> first_written_;
  std::vector<Store> stores_;
};

}  // namespace weft::capture
