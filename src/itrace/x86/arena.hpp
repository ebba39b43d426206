#pragma once

// The memory that a translated thread shares with the tracer.
//
//   slots | system call table | lookup table | log 0 | guard | log 1 | guard | code
//   └──────────────────── read and write ──────────┘         └─────┘         └ read and execute
//
// Translated code addresses the arena relative to the instruction pointer, so each traced thread has its own.
// The program can write to part of the arena, so nothing that is read from it is trusted.

#include <cstddef>
#include <memory>

#include "itrace/address_space.hpp"
#include "itrace/thread.hpp"

namespace weft::itrace::x86 {

struct Slots {
  uint64_t registers[register_count];  ///< The program's values of the spilled registers.
  uint64_t log;                        ///< The log's write position, while r11 holds the program's value.
  uint64_t target;                     ///< The target of the indirect transfer in progress.
  uint64_t counter;  ///< The time-stamp counter before the latest system call or, with --times, trap.
  /// The address of a table, by system call number: nonzero if the call needs no stop.
  uint64_t system_calls;
  /// The negated bounds of a range of the stack. A guarded transfer traps if it leaves the stack pointer in
  /// that range.
  uint64_t minus_stack_begin;
  uint64_t minus_stack_end;
  uint64_t fs_base, gs_base;
  /// rdi, rsi and rcx before the latest `rep stos` or `rep movs`.
  uint64_t repeat_destination, repeat_source, repeat_count;
  // For --times:
  uint64_t entry;            ///< The fragment at which the thread resumes.
  uint64_t entry_counter;    ///< The time-stamp counter when it did, or 0.
  uint64_t minus_log_limit;  ///< A fragment traps if the log's position has passed this.

  // A thread that reaches code without a translation asks for one here, and traps only if no answer comes
  // soon. A stop would cost several times as much as the translation.
  uint32_t asking_site;  ///< The number of the asking code's NativeState, from 1.
  uint64_t patience;     ///< How many rounds the thread waits for its request to be taken.
  /// The same, until the tracer takes the request by setting this to 0. It has a cache line of its own, since
  /// the tracer polls it.
  alignas(64) uint32_t request;
  uint64_t answer;  ///< The address to go on at, or 0.
};

class Arena {
 public:
  /// The system call table and the lookup table are both indexed by 16 bits.
  static constexpr uint32_t table_entries = 1 << 16;
  static constexpr uint32_t log_bytes = 2 << 20;

  static constexpr uint32_t system_calls_offset = page_bytes;
  /// A table that starts one page later is all zeroes, and so makes every system call stop.
  static constexpr uint32_t no_system_calls_offset = system_calls_offset + page_bytes;
  static constexpr uint32_t lookup_offset = no_system_calls_offset + table_entries;
  static constexpr uint32_t log_offset(unsigned number) {
    return lookup_offset + table_entries * 8 + number * (log_bytes + static_cast<uint32_t>(page_bytes));
  }
  static constexpr uint32_t log_end(unsigned number) { return log_offset(number) + log_bytes; }
  static constexpr uint32_t code_offset = lookup_offset + table_entries * 8 + 2 * (log_bytes + page_bytes);
  static constexpr uint32_t size_bytes = code_offset + (96 << 20);

  /// Maps the arena in the program and in the tracer. If that fails, throws Error and leaves the program
  /// unchanged.
  Arena(Thread& thread, AddressSpace& space);
  /// Unmaps the arena from the program.
  void unmap(Thread& thread, AddressSpace& space) const;

  /// Whether `space` has this arena: it is the program's, or shares that memory, as after a vfork.
  bool is_in(const AddressSpace& space) const {
    const Mapping* const mapping = space.mapping_at(address_);
    return mapping != nullptr && mapping->is_shared && mapping->inode == inode_;
  }

  /// The address of `offset` in the program.
  uint64_t address(uint32_t offset) const { return address_ + offset; }
  bool holds_code(uint64_t address) const {
    return Range{address_ + code_offset, address_ + size_bytes}.contains(address);
  }
  /// The address of `offset` in the tracer.
  uint8_t* data(uint32_t offset) const { return data_.get() + offset; }
  Slots& slots() const { return *reinterpret_cast<Slots*>(data_.get()); }

 private:
  struct Unmapper {
    void operator()(uint8_t* data) const;
  };

  uint64_t address_ = 0;
  uint64_t inode_ = 0;
  std::unique_ptr<uint8_t, Unmapper> data_;
};

}  // namespace weft::itrace::x86
