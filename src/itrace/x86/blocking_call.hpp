#pragma once

#include <array>
#include <optional>

#include "itrace/address_space.hpp"
#include "itrace/x86/registers.hpp"

namespace weft::itrace::x86 {

/// A system call that the kernel cannot take up again by itself once it has been interrupted: its timeout
/// would start afresh, or it has moved some of its bytes and would return their count.
class BlockingCall {
 public:
  using Arguments = std::array<uint64_t, 6>;

  /// The call that a thread is leaving, if it is such a one and may have been ended early.
  static std::optional<BlockingCall> cut_short(pid_t tid, const AddressSpace& space, Registers registers,
                                               bool has_32_bit_numbers);

  uint64_t number() const { return number_; }
  const Arguments& arguments() const { return arguments_; }
  /// 0 if it has none.
  uint64_t timeout_ns() const { return timeout_ns_; }
  int64_t timeout_result() const { return timeout_result_; }
  /// Whether the timeout is for each stretch without progress, rather than for the whole call.
  bool has_timeout_between_bytes() const { return has_timeout_between_bytes_; }
  /// How many bytes it moves when nothing interrupts it; 0 if it may move any number.
  uint64_t total_bytes() const { return total_bytes_; }
  bool is_sending() const;

  /// Makes the arguments ask for what follows the first `done_bytes`, or for the next part of that.
  void skip(Registers& registers, const AddressSpace& space, uint64_t done_bytes) const;
  void restore_arguments(Registers& registers) const;
  /// Puts what is left of the timeout into the arguments for good. False if the program could notice that.
  bool shorten_timeout(Registers& registers, const AddressSpace& space, uint64_t left_ns) const;

 private:
  struct Description;

  static const Description* describe(uint64_t number, bool has_32_bit_numbers);
  Register register_of(unsigned argument) const;
  uint64_t read_timespec(const AddressSpace& space, uint64_t address, unsigned field_bytes) const;
  void find_timeout(pid_t tid, const AddressSpace& space);
  void find_buffers(const AddressSpace& space);
  uint64_t awaited_bytes(pid_t tid) const;
  void truncate_buffers(uint64_t size_bytes);

  const Description* description_ = nullptr;
  uint64_t number_ = 0;
  unsigned word_bytes_ = 8;
  Arguments arguments_{};
  uint64_t timeout_ns_ = 0;
  int64_t timeout_result_ = 0;
  bool has_timeout_between_bytes_ = false;
  std::vector<Range> buffers_;
  uint64_t total_bytes_ = 0;
};

}  // namespace weft::itrace::x86
