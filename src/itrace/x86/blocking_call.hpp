#pragma once

#include <array>
#include <optional>

#include "itrace/address_space.hpp"
#include "itrace/x86/registers.hpp"

namespace weft::itrace::x86 {

/// A system call that the kernel cannot restart transparently after an interruption. Either its timeout would
/// start again, or it has transferred some of its data and returns a short count.
///
/// For calls that transfer datagrams or events, the "bytes" below count those.
class BlockingCall {
 public:
  using Arguments = std::array<uint64_t, 6>;

  /// The system call that a thread is leaving, if it is of this kind and may have returned early.
  static std::optional<BlockingCall> cut_short(pid_t tid, const AddressSpace& space, Registers registers,
                                               bool has_32_bit_numbers);

  uint64_t number() const { return number_; }
  const Arguments& arguments() const { return arguments_; }
  /// 0 if the call has no timeout.
  uint64_t timeout_ns() const { return timeout_ns_; }
  int64_t timeout_result() const { return timeout_result_; }
  /// Whether the timeout starts again whenever data is transferred.
  bool has_timeout_between_bytes() const { return has_timeout_between_bytes_; }
  /// How many bytes the call transfers when nothing interrupts it; 0 if it may return with any count.
  uint64_t total_bytes() const { return total_bytes_; }
  bool is_sending() const;

  /// Changes the arguments so that the call continues after the first `done_bytes`. Of several buffers, they
  /// describe only the next.
  void skip(Registers& registers, const AddressSpace& space, uint64_t done_bytes) const;
  void restore_arguments(Registers& registers) const;
  /// Overwrites the timeout argument with `left_ns`, so that the kernel can finish the call alone. Returns
  /// false if the program might read that register afterwards.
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
