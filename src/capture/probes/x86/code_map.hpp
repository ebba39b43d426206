#pragma once

#include <map>

#include "capture/probes/x86/instruction.hpp"
#include "symbols/binary.hpp"
#include "unwind/x86/tables.hpp"

namespace weft::capture {

struct AddressRange {
  uint64_t begin = 0;
  uint64_t end = 0;

  bool holds(uint64_t address) const { return address - begin < end - begin; }
};

/// What a file's symbol, unwind and exception tables say about its code. Addresses are the file's own. The
/// binary must outlive this object.
class CodeMap {
 public:
  enum class Language : uint8_t {
    other,
    go,           ///< Compiled by Go 1.17 or later: values are in registers, and r14 points to the goroutine.
    go_on_stack,  ///< Go's assembly, or an older Go's code.
  };

  explicit CodeMap(symbols::Binary& binary);

  symbols::Binary& binary() const { return binary_; }
  std::optional<Instruction> decode(uint64_t address) const {
    return Instruction::at(binary_.file(), address);
  }
  bool is_executable(uint64_t address) const;

  /// The function, or the hot or cold part of one, that `address` lies in: by its symbol, or else by its FDE.
  std::optional<AddressRange> part_at(uint64_t address) const;
  /// Whether `address` lies in a ".cold" part.
  bool is_cold(uint64_t address) const;
  /// Whether the unwind table says that the function has more on the stack than its return address.
  bool has_frame(uint64_t address) const;
  /// Whether the function at `function` may access, or take the address of, the bytes between two offsets
  /// from its CFA.
  bool uses_stack_arguments(uint64_t function, int64_t begin, int64_t end) const;
  /// The landing pads of the part that starts at `address`, from its exception table (LSDA).
  std::vector<uint64_t> landing_pads(uint64_t address) const;
  /// The address that is stored at `address`, as the loader will fill it in. 0 if there is none.
  uint64_t pointer_at(uint64_t address);

  Language language_at(uint64_t address) const;
  /// The offset of goid in Go's runtime.g, if its type or DWARF gives it.
  std::optional<uint64_t> goroutine_id_offset();

 private:
  /// Reads the FDE that covers `address` into `fde`, and returns the FDE's own address; or 0.
  uint64_t find_fde(uint64_t address, unwind::Fde& fde) const;

  symbols::Binary& binary_;
  unwind::Region frames_;
  std::vector<std::pair<uint64_t, uint64_t>> fdes_;  ///< Each one's first instruction and own address.
  std::optional<std::map<uint64_t, uint64_t>> relocated_pointers_;
  bool is_go_ = false;
  bool has_go_registers_ = false;
  std::optional<std::optional<uint64_t>> goroutine_id_offset_;
};

}  // namespace weft::capture
