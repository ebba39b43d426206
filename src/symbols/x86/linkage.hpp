#pragma once

// The code that linkers and C libraries add to an x86-64 program.

#include <elf.h>

#include <optional>
#include <string_view>

#include "base/bytes.hpp"

namespace weft::symbols::x86 {

/// Whether a relocation fills a slot of the global offset table with a symbol's address.
inline bool binds_symbol(uint64_t type) { return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT; }
/// Whether a relocation fills a slot with what an IFUNC's resolver returns.
inline bool binds_ifunc(uint64_t type) { return type == R_X86_64_IRELATIVE; }

/// An entry of the procedure linkage table.
struct Stub {
  static constexpr size_t alignment = 8;

  uint64_t slot;  ///< The GOT slot that it jumps through.
  uint64_t size;
};

/// The stub that `code` starts with, if it does.
inline std::optional<Stub> read_stub(std::string_view code, uint64_t address) {
  size_t position = code.starts_with("\xf3\x0f\x1e\xfa") ? 4 : 0;    // endbr64
  if (code.substr(position).starts_with('\xf2')) ++position;         // bnd
  if (code.substr(position).starts_with("\x41\xbb")) position += 6;  // mold's mov $index, %r11d
  if (code.size() < position + 6 || !code.substr(position).starts_with("\xff\x25")) return std::nullopt;
  // A short one has neither endbr64 nor the tail that binds lazily.
  const bool is_short =
      position == 0 && (code.substr(6).starts_with("\x66\x90") || code.substr(6).starts_with("\xcc\xcc"));
  return Stub{address + position + 6 + load<int32_t>(code.data() + position + 2), is_short ? 8U : 16U};
}

/// The sigreturn trampoline: mov $15, %rax; syscall. A signal handler returns to its first byte, so unlike
/// other return addresses it does not follow a call.
constexpr std::string_view signal_return_code("\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05", 9);

}  // namespace weft::symbols::x86
