#pragma once

// The memory that a translated thread shares with the tracer.
//
//   slots | system call table | lookup table | log 0 | guard | log 1 | guard | code
//   └──────────────────── read and write ──────────┘         └─────┘         └ read and execute
//
// Translated code finds all of it relative to the instruction pointer, so each thread that is being traced
// has an arena of its own. The program can write to part of it: nothing read from there is trusted.

#include <cstddef>
#include <memory>

#include "itrace/address_space.hpp"
#include "itrace/thread.hpp"

namespace weft::itrace::x86 {

struct Slots {
  uint64_t
      registers[register_count];  ///< The program's values of the ones that translated code has borrowed.
  uint64_t log;                   ///< Where the next word goes, while r11 is the program's.
  uint64_t target;                ///< Of the indirect transfer that is under way.
  uint64_t counter;               ///< The time-stamp counter before the latest system call.
  uint64_t system_calls;          ///< A table with a nonzero byte for each that needs no tracer.
  /// Negated bounds. A guarded transfer that leaves the stack pointer between them is shown to the tracer.
  uint64_t minus_stack_begin;
  uint64_t minus_stack_end;
};

class Arena {
 public:
  /// Both tables are indexed by 16 bits.
  static constexpr uint32_t table_entries = 1 << 16;
  static constexpr uint32_t log_bytes = 2 << 20;

  static constexpr uint32_t system_calls_offset = page_bytes;
  /// A page further on, the same table is all zeroes.
  static constexpr uint32_t no_system_calls_offset = system_calls_offset + page_bytes;
  static constexpr uint32_t lookup_offset = no_system_calls_offset + table_entries;
  static constexpr uint32_t log_offset(unsigned number) {
    return lookup_offset + table_entries * 8 + number * (log_bytes + static_cast<uint32_t>(page_bytes));
  }
  static constexpr uint32_t code_offset = lookup_offset + table_entries * 8 + 2 * (log_bytes + page_bytes);
  static constexpr uint32_t size_bytes = code_offset + (96 << 20);

  /// Maps it in both processes. Throws Error, having changed nothing, if the program cannot.
  Arena(Thread& thread, AddressSpace& space);
  /// Takes it out of the program.
  void unmap(Thread& thread, AddressSpace& space) const;

  /// In the program.
  uint64_t address(uint32_t offset) const { return address_ + offset; }
  bool holds_code(uint64_t address) const {
    return Range{address_ + code_offset, address_ + size_bytes}.contains(address);
  }
  /// In the tracer.
  uint8_t* data(uint32_t offset) const { return data_.get() + offset; }
  Slots& slots() const { return *reinterpret_cast<Slots*>(data_.get()); }

 private:
  struct Unmapper {
    void operator()(uint8_t* data) const;
  };

  uint64_t address_ = 0;
  std::unique_ptr<uint8_t, Unmapper> data_;
};

}  // namespace weft::itrace::x86
