#include "itrace/x86/blocking_call.hpp"

#include <fcntl.h>
#include <linux/aio_abi.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <climits>

#include "itrace/open_file.hpp"
#include "itrace/x86/instruction.hpp"
#include "itrace/x86/system_calls.hpp"

namespace weft::itrace::x86 {
namespace {

enum class Timeout : uint8_t {
  none,
  milliseconds,
  timespec,
  timespec_64,
  io_uring,
  receiving,
  sending,
  connecting
};
/// How a call's arguments describe what it transfers.
enum class Payload : uint8_t {
  any,        ///< The call transfers nothing that could be resumed.
  buffer,     ///< An address and a size.
  vector,     ///< An array of iovec.
  message,    ///< A msghdr.
  datagrams,  ///< An array of mmsghdr. The count is of messages.
  events,     ///< An array of io_event. The count is of events.
  sendfile,
  splice,
  copy_file_range,
  getrandom
};

constexpr uint16_t no_number = UINT16_MAX;
/// The kernel moves no more than this in one call.
constexpr uint64_t max_transfer_bytes = 0x7fff'f000;
/// A msghdr has seven words: name, its length, iovec, their count, control data, its length, and flags.
constexpr unsigned message_words = 7, message_vector = 2, message_control_length = 5;
constexpr unsigned mmsghdr_words = message_words + 1;

/// Under RLIMIT_FSIZE, a write that starts at the limit raises SIGXFSZ.
bool may_have_file_size_limit(pid_t tid) {
  rlimit limit{};
  return ::prlimit(tid, RLIMIT_FSIZE, nullptr, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY;
}

/// Whether the register is dead at `address`: every path from there reaches a call or a return without using
/// it.
bool is_dead_at(const AddressSpace& space, uint64_t address, Register number, int budget = 32) {
  using Kind = Instruction::Kind;
  for (; budget > 0; --budget) {
    uint8_t buffer[max_instruction_bytes];
    const Instruction instruction = decode(space.read(address, buffer), address, false);
    if ((instruction.registers & bit_of(number)) != 0) return false;
    if (instruction.kind == Kind::return_ || instruction.ending() == replay::Ending::call) return true;
    if (instruction.kind == Kind::branch) {
      if (!is_dead_at(space, instruction.target, number, budget / 2)) return false;
    } else if (instruction.kind != Kind::plain && instruction.kind != Kind::jump) {
      return false;
    }
    address = instruction.kind == Kind::jump ? instruction.target : instruction.end();
  }
  return false;
}

}  // namespace

struct BlockingCall::Description {
  uint16_t number;
  uint16_t number_32;
  Timeout timeout;
  uint8_t timeout_argument = 0;
  int timeout_result = -EAGAIN;
  Payload payload = Payload::any;
  uint8_t flags_argument = 0;  ///< The argument with the MSG_ flags, or 0 if there is none.
  uint8_t file_argument = 0;   ///< The argument with the descriptor that the call can block on.
};

const BlockingCall::Description* BlockingCall::describe(uint64_t number, bool has_32_bit_numbers) {
  using enum Timeout;
  static constexpr Description descriptions[] = {
      {SYS_epoll_wait, 256, milliseconds, 3, 0},
      {SYS_epoll_pwait, 319, milliseconds, 3, 0},
      {SYS_epoll_pwait2, 441, timespec_64, 3, 0},
      {SYS_rt_sigtimedwait, 177, timespec, 2},
      {no_number, 421, timespec_64, 2},  // rt_sigtimedwait_time64
      {SYS_semtimedop, 420, timespec_64, 3},
      {SYS_io_getevents, 247, timespec, 4, 0, Payload::events},
      {SYS_io_pgetevents, 385, timespec, 4, 0, Payload::events},
      {SYS_io_uring_enter, 426, io_uring, 4, -ETIME},
      {SYS_accept, no_number, receiving},
      {SYS_accept4, 364, receiving},
      {SYS_connect, 362, connecting},
      {SYS_read, 3, receiving, 0, -EAGAIN, Payload::buffer},
      {SYS_readv, 145, receiving, 0, -EAGAIN, Payload::vector},
      {SYS_preadv2, 378, receiving, 0, -EAGAIN, Payload::vector},
      {SYS_recvfrom, 371, receiving, 0, -EAGAIN, Payload::buffer, 3},
      {SYS_recvmsg, 372, receiving, 0, -EAGAIN, Payload::message, 2},
      {SYS_recvmmsg, 337, receiving, 0, -EAGAIN, Payload::datagrams, 3},
      {SYS_write, 4, sending, 0, -EAGAIN, Payload::buffer},
      {SYS_writev, 146, sending, 0, -EAGAIN, Payload::vector},
      {SYS_pwritev2, 379, sending, 0, -EAGAIN, Payload::vector},
      {SYS_sendto, 369, sending, 0, -EAGAIN, Payload::buffer, 3},
      {SYS_sendmsg, 370, sending, 0, -EAGAIN, Payload::message, 2},
      {SYS_sendmmsg, 345, sending, 0, -EAGAIN, Payload::datagrams, 3},
      {SYS_sendfile, 187, sending, 0, -EAGAIN, Payload::sendfile},
      {no_number, 239, sending, 0, -EAGAIN, Payload::sendfile},  // sendfile64
      {SYS_splice, 313, sending, 0, -EAGAIN, Payload::splice, 0, 2},
      {SYS_copy_file_range, 377, sending, 0, -EAGAIN, Payload::copy_file_range, 0, 2},
      {SYS_getrandom, 355, none, 0, 0, Payload::getrandom},
  };
  const auto* const found = std::ranges::find(
      descriptions, number, has_32_bit_numbers ? &Description::number_32 : &Description::number);
  return found != std::end(descriptions) ? found : nullptr;
}

std::optional<BlockingCall> BlockingCall::cut_short(pid_t tid, const AddressSpace& space, Registers registers,
                                                    bool has_32_bit_numbers) {
  BlockingCall call;
  call.number_ = registers.raw.orig_rax;
  call.description_ = describe(call.number_, has_32_bit_numbers);
  const int64_t result = result_of(registers);
  const bool is_interrupted = was_interrupted(registers) || will_restart(registers);
  if (call.description_ == nullptr || (result <= 0 && !is_interrupted)) return std::nullopt;
  call.word_bytes_ = has_32_bit_numbers ? 4 : 8;
  for (unsigned index = 0; index < call.arguments_.size(); ++index)
    call.arguments_[index] = registers[call.register_of(index)];

  call.find_buffers(space);
  if (!is_interrupted && static_cast<uint64_t>(result) >= call.total_bytes_) return std::nullopt;
  if (call.total_bytes_ != 0) call.truncate_buffers(call.awaited_bytes(tid));
  if (!is_interrupted && static_cast<uint64_t>(result) >= call.total_bytes_) return std::nullopt;
  call.find_timeout(tid, space);
  return is_interrupted && call.timeout_ns_ == 0 ? std::nullopt : std::optional(std::move(call));
}

bool BlockingCall::is_sending() const { return description_->timeout == Timeout::sending; }

Register BlockingCall::register_of(unsigned argument) const {
  constexpr Register wide[] = {rdi, rsi, rdx, r10, r8, r9}, narrow[] = {rbx, rcx, rdx, rsi, rdi, rbp};
  return (word_bytes_ == 8 ? wide : narrow)[argument];
}

uint64_t BlockingCall::read_timespec(const AddressSpace& space, uint64_t address,
                                     unsigned field_bytes) const {
  constexpr uint64_t century_s = 3'155'760'000;
  // A 32-bit program leaves the upper half of its nanoseconds undefined.
  return std::min(space.read_word(address, field_bytes), century_s) * 1'000'000'000 +
         space.read_word(address + field_bytes, 4);
}

void BlockingCall::find_timeout(pid_t tid, const AddressSpace& space) {
  constexpr uint64_t has_extended_argument = 1 << 3, is_absolute_or_registered = 3 << 5, timespec_offset = 16;
  const uint64_t argument = arguments_[description_->timeout_argument];
  const auto file = [&] { return OpenFile(tid, static_cast<int>(arguments_[description_->file_argument])); };
  const Payload payload = description_->payload;
  timeout_result_ = description_->timeout_result;
  has_timeout_between_bytes_ =
      payload == Payload::datagrams || payload == Payload::sendfile || payload == Payload::splice;
  switch (description_->timeout) {
    case Timeout::none:
      break;
    case Timeout::milliseconds:
      timeout_ns_ = std::max(static_cast<int32_t>(argument), 0) * uint64_t{1'000'000};
      break;
    case Timeout::timespec:
    case Timeout::timespec_64:
      if (argument != 0)
        timeout_ns_ =
            read_timespec(space, argument, description_->timeout == Timeout::timespec ? word_bytes_ : 8);
      break;
    case Timeout::io_uring:
      if ((arguments_[3] & (has_extended_argument | is_absolute_or_registered)) != has_extended_argument)
        break;
      if (const uint64_t address = space.read_word(argument + timespec_offset, 8); address != 0)
        timeout_ns_ = read_timespec(space, address, 8);
      break;
    case Timeout::receiving: {
      const OpenFile source = file();
      timeout_ns_ = source.receive_timeout_ns();
      if (!source.is_socket()) timeout_result_ = 0;
      break;
    }
    case Timeout::sending:
    case Timeout::connecting: {
      const OpenFile destination = file();
      timeout_ns_ = destination.send_timeout_ns();
      if (destination.is_unix_socket()) has_timeout_between_bytes_ = true;
      if (!is_sending() && !destination.is_unix_socket()) timeout_result_ = -EINPROGRESS;
      break;
    }
  }
}

void BlockingCall::find_buffers(const AddressSpace& space) {
  const auto word = [&](uint64_t address, uint64_t index) {
    return space.read_word(address + index * word_bytes_, word_bytes_);
  };
  const auto add = [&](uint64_t address, uint64_t size) {
    size = std::min(size, max_transfer_bytes - total_bytes_);
    buffers_.push_back({address, address + size});
    total_bytes_ += size;
  };
  const auto add_vector = [&](uint64_t address, uint64_t count) {
    for (uint64_t index = 0; index < std::min<uint64_t>(count, IOV_MAX); ++index)
      add(word(address, 2 * index), word(address, 2 * index + 1));
  };
  switch (description_->payload) {
    case Payload::any:
      break;
    case Payload::buffer:
      return add(arguments_[1], arguments_[2]);
    case Payload::vector:
      return add_vector(arguments_[1], arguments_[2]);
    case Payload::message:
      // Control data that is received ends a read, even under MSG_WAITALL.
      if (!is_sending() && word(arguments_[1], message_control_length) != 0) return;
      return add_vector(word(arguments_[1], message_vector), word(arguments_[1], message_vector + 1));
    case Payload::datagrams:
      return add(0,
                 std::min<uint64_t>(static_cast<uint32_t>(arguments_[2]), is_sending() ? IOV_MAX : INT_MAX));
    case Payload::events:
      return add(0, arguments_[1]);
    case Payload::sendfile:
      return add(0, arguments_[3]);
    case Payload::splice:
    case Payload::copy_file_range:
      return add(0, arguments_[4]);
    case Payload::getrandom:
      return add(arguments_[0], arguments_[1]);
  }
}

/// How much the call waits for when nothing interrupts it. 0 if it may return with any count.
uint64_t BlockingCall::awaited_bytes(pid_t tid) const {
  const auto all_if = [&](bool condition) { return condition ? total_bytes_ : 0; };
  const Payload payload = description_->payload;
  if (payload == Payload::getrandom || payload == Payload::events) return total_bytes_;
  const uint64_t flags = description_->flags_argument != 0 ? arguments_[description_->flags_argument] : 0;
  if ((flags & (MSG_DONTWAIT | MSG_PEEK | MSG_OOB | MSG_ERRQUEUE | MSG_ZEROCOPY | MSG_FASTOPEN)) != 0)
    return 0;

  const OpenFile file(tid, static_cast<int>(arguments_[description_->file_argument]));
  if (payload == Payload::datagrams) {
    // With a timeout of its own, recvmmsg can rightly return after any datagram.
    if (!is_sending() && ((flags & MSG_WAITFORONE) != 0 || arguments_[4] != 0)) return 0;
    return all_if(file.is_socket() && !file.is_stream() && file.is_blocking());
  }
  if (payload == Payload::sendfile || payload == Payload::splice || payload == Payload::copy_file_range) {
    if (file.is_regular()) return all_if(!may_have_file_size_limit(tid));
    // These calls put into a pipe only what fits at once.
    if (!file.is_socket()) return 0;
  }
  if (is_sending()) return all_if(file.is_stream() && file.is_blocking() && !file.has_error_or_hangup());
  if (file.is_infinite_device()) return total_bytes_;
  const uint64_t awaited = (flags & MSG_WAITALL) != 0 ? total_bytes_ : file.low_water_bytes();
  // Reading again would consume an error that the program is to get from its own next read.
  return awaited > 1 && file.is_stream() && file.is_blocking() && !file.has_error() ? awaited : 0;
}

void BlockingCall::truncate_buffers(uint64_t size_bytes) {
  uint64_t left_bytes = total_bytes_ = std::min(total_bytes_, size_bytes);
  for (Range& buffer : buffers_) {
    buffer.end = buffer.begin + std::min(buffer.end - buffer.begin, left_bytes);
    left_bytes -= buffer.end - buffer.begin;
  }
}

void BlockingCall::skip(Registers& registers, const AddressSpace& space, uint64_t done_bytes) const {
  if (done_bytes == 0) return;
  Range rest;
  for (const Range& buffer : buffers_) {
    rest = {buffer.begin + done_bytes, buffer.end};
    if (rest.begin < rest.end) break;
    done_bytes -= buffer.end - buffer.begin;
  }
  const auto set = [&](unsigned argument, uint64_t value) { registers[register_of(argument)] = value; };
  // The program's iovec and msghdr must not change, so new ones for a single buffer are written below its
  // stack.
  const auto store = [&](uint64_t address, std::initializer_list<uint64_t> words) {
    for (const uint64_t word : words)
      space.write_word(std::exchange(address, address + word_bytes_), word_bytes_, word);
  };
  const uint64_t size = rest.end - rest.begin;
  const uint64_t vector = below_red_zone(registers) - uint64_t{2} * word_bytes_;
  const uint64_t message = vector - uint64_t{message_words} * word_bytes_;
  switch (description_->payload) {
    case Payload::any:
      break;
    case Payload::buffer:
      set(1, rest.begin);
      return set(2, size);
    case Payload::vector:
      store(vector, {rest.begin, size});
      set(1, vector);
      return set(2, 1);
    case Payload::message:
      store(message, {0, 0, vector, 1, 0, 0, 0, rest.begin, size});
      return set(1, message);
    case Payload::datagrams:
      set(1, arguments_[1] + rest.begin * mmsghdr_words * word_bytes_);
      return set(2, size);
    case Payload::events:
      set(1, size);
      set(2, arguments_[2] - rest.begin);
      return set(3, arguments_[3] + rest.begin * sizeof(io_event));
    case Payload::sendfile:
      return set(3, size);
    case Payload::splice:
      // Once splice has moved something, it returns when its pipe is empty. The flag keeps that so.
      set(5, arguments_[5] | SPLICE_F_NONBLOCK);
      return set(4, size);
    case Payload::copy_file_range:
      return set(4, size);
    case Payload::getrandom:
      set(0, rest.begin);
      return set(1, size);
  }
}

void BlockingCall::restore_arguments(Registers& registers) const {
  for (unsigned index = 0; index < arguments_.size(); ++index)
    registers[register_of(index)] = arguments_[index];
}

bool BlockingCall::shorten_timeout(Registers& registers, const AddressSpace& space, uint64_t left_ns) const {
  const Register holder = register_of(description_->timeout_argument);
  if (description_->timeout != Timeout::milliseconds || word_bytes_ != 8 ||
      !is_dead_at(space, registers.ip(), holder)) {
    return false;
  }
  registers[holder] = (left_ns + 999'999) / 1'000'000;
  return true;
}

}  // namespace weft::itrace::x86
