#include "present/events/syscall_wording.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include <algorithm>

#include "present/events/syscall_constants.hpp"
#include "present/text/escapes.hpp"

namespace weft::present {
namespace {

using analysis::ArgumentKind;
using analysis::Syscall;

constexpr size_t max_shown_data_bytes = 32;

/// What the kernel returns to itself for a call that a signal has interrupted.
struct Restart {
  int error;
  const char* name;
  const char* meaning;
};
constexpr Restart restarts[] = {{512, "ERESTARTSYS", "To be restarted if SA_RESTART is set"},
                                {513, "ERESTARTNOINTR", "To be restarted"},
                                {514, "ERESTARTNOHAND", "To be restarted if no handler"},
                                {516, "ERESTART_RESTARTBLOCK", "Interrupted by signal"}};

const Restart* restart_of(const Syscall& call) {
  const Restart* const found = std::ranges::find(restarts, call.error(), &Restart::error);
  return found != std::end(restarts) ? found : nullptr;
}

bool has_error_name(const Syscall& call) {
  return (call.error() <= ERANGE || call.kind->has_usual_errors) &&
         ::strerrorname_np(call.error()) != nullptr;
}

/// As a literal of C, with every byte that is not printable ASCII in octal.
void put_c_literal(Output& output, std::string_view bytes) {
  output.put('"');
  for (size_t index = 0; index < bytes.size(); ++index) {
    const auto byte = static_cast<uint8_t>(bytes[index]);
    if (const size_t escape = std::string_view("\"\\\f\n\r\t\v").find(bytes[index]);
        escape != std::string_view::npos) {
      output.put('\\');
      output.put("\"\\fnrtv"[escape]);
    } else if (byte >= ' ' && byte < 0x7f) {
      output.put(bytes[index]);
    } else {
      const bool is_before_digit =
          index + 1 < bytes.size() && bytes[index + 1] >= '0' && bytes[index + 1] <= '7';
      output.put(fmt::format("\\{:0{}o}", byte, is_before_digit ? 3 : 1));
    }
  }
  output.put('"');
}

void put_pointer(Output& output, uint64_t bits) {
  bits != 0 ? output.put_hexadecimal(bits) : output.put("NULL");
}

class ArgumentWriter {
 public:
  ArgumentWriter(Output& output, const Syscall& call) : output_(output), call_(call), start_(output.size()) {}

  void write() {
    const std::span<const ArgumentKind>* const kinds = call_.kind->signature;
    if (kinds == nullptr || kinds->size() > call_.arguments.size()) {
      for (const Syscall::Argument& argument : call_.arguments) put_unknown(argument);
    } else if (!call_.kind->is_local || !put_irregular(call_.kind->name)) {
      put_first(kinds->size());
    }
  }

 private:
  uint64_t bits(size_t place) const { return call_.arguments[place].bits; }
  uint32_t low_bits(size_t place) const { return static_cast<uint32_t>(bits(place)); }

  Output& next(std::string_view label = {}) {
    if (output_.size() != start_) output_.put(", ");
    output_.put(label);
    return output_;
  }

  void put_first(size_t count) {
    for (size_t place = 0; place < count; ++place) put(place, (*call_.kind->signature)[place]);
  }

  /// Writes the calls whose later arguments depend on an earlier one. False for any other.
  bool put_irregular(std::string_view name) {
    const size_t count = call_.kind->signature->size();
    if (const Syscall::Argument* const flags = call_.argument(ArgumentKind::open_flags)) {
      const bool creates = (flags->bits & O_CREAT) != 0 || (flags->bits & O_TMPFILE) == O_TMPFILE;
      put_first(creates ? count : count - 1);
    } else if (name == "mremap") {
      put_first((bits(3) & MREMAP_FIXED) != 0 ? count : count - 1);
    } else if (name == "ioctl") {
      put_first(low_bits(1) == FIOCLEX || low_bits(1) == FIONCLEX ? count - 1 : count);
    } else if (name == "fcntl") {
      put_fcntl();
    } else if (name == "futex") {
      put_futex();
    } else if (name == "clone") {
      put_clone();
    } else {
      return false;
    }
    return true;
  }

  void put_fcntl() {
    put_first(2);
    switch (low_bits(1)) {
      case F_GETFD:
      case F_GETFL:
      case F_GETOWN:
      case F_GETPIPE_SZ:
      case F_GET_SEALS:
        return;
      case F_SETFD:
        return bits(2) == FD_CLOEXEC ? next().put("FD_CLOEXEC") : put(2, ArgumentKind::hex);
      case F_SETFL:
        return put(2, ArgumentKind::open_flags);
      case F_DUPFD:
      case F_DUPFD_CLOEXEC:
      case F_SETOWN:
      case F_SETPIPE_SZ:
        return put(2, ArgumentKind::integer);
      default:
        return put(2, ArgumentKind::hex);
    }
  }

  void put_futex() {
    const uint32_t command = low_bits(1) & FUTEX_CMD_MASK;
    const bool has_bit_set = command == FUTEX_WAIT_BITSET || command == FUTEX_WAKE_BITSET;
    put_first(command == FUTEX_WAKE || command == FUTEX_WAKE_BITSET   ? 3
              : command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET ? 4
                                                                      : 6);
    if (!has_bit_set) return;
    low_bits(5) == FUTEX_BITSET_MATCH_ANY ? next().put("FUTEX_BITSET_MATCH_ANY") : put(5, ArgumentKind::hex);
  }

  void put_clone() {
#ifdef __x86_64__
    constexpr size_t child_place = 3, tls_place = 4;
#else
    constexpr size_t child_place = 4, tls_place = 3;
#endif
    put_pointer(next("child_stack="), bits(1));
    put_syscall_constant(next("flags="), ArgumentKind::clone_flags, bits(0));
    if ((bits(0) & (CLONE_PARENT_SETTID | CLONE_PIDFD)) != 0) put_pointer(next("parent_tid="), bits(2));
    if ((bits(0) & CLONE_SETTLS) != 0) put_pointer(next("tls="), bits(tls_place));
    if ((bits(0) & (CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID)) != 0)
      put_pointer(next("child_tidptr="), bits(child_place));
  }

  void put(size_t place, ArgumentKind kind) {
    const Syscall::Argument& argument = call_.arguments[place];
    const auto integer = static_cast<int32_t>(argument.bits);
    Output& output = next();
    switch (kind) {
      case ArgumentKind::folder_fd:
        return integer == AT_FDCWD ? output.put("AT_FDCWD") : output.put_signed(integer);
      case ArgumentKind::integer:
      case ArgumentKind::fd:
        return output.put_signed(integer);
      case ArgumentKind::natural:
        return output.put_unsigned(low_bits(place));
      case ArgumentKind::size:
        return output.put_unsigned(argument.bits);
      case ArgumentKind::offset:
        return output.put_signed(static_cast<int64_t>(argument.bits));
      case ArgumentKind::mode:
        return output.put(fmt::format("0{:02o}", static_cast<uint16_t>(argument.bits)));
      case ArgumentKind::pointer:
      case ArgumentKind::path:
        return argument.contents ? put_c_literal(output, *argument.contents)
                                 : put_pointer(output, argument.bits);
      case ArgumentKind::data:
        return put_data(argument, bits(place + 1));
      default:
        // A trace that is text can have flags by their names alone.
        if (argument.contents) return put_c_literal(output, *argument.contents);
        if (kind >= ArgumentKind::open_flags && !call_.kind->is_local)
          return put_hex_or_zero(output, low_bits(place));
        put_syscall_constant(output, kind, argument.bits, {low_bits(0), place != 0 ? low_bits(1) : 0});
    }
  }

  void put_data(const Syscall::Argument& argument, uint64_t count) {
    if (!argument.contents && (count != 0 || argument.bits == 0)) return put_pointer(output_, argument.bits);
    const std::string shown = argument.contents.value_or("").substr(0, std::min(count, max_shown_data_bytes));
    put_c_literal(output_, shown);
    if (shown.size() < count) output_.put("...");
  }

  /// Of a call without a signature, the trace says only whether an argument is a pointer.
  void put_unknown(const Syscall::Argument& argument) {
    constexpr int64_t largest_decimal = 1 << 24;
    Output& output = next();
    if (call_.kind->has_own_order) {
      put_plain(output, argument.field->name);
      output.put('=');
    }
    if (argument.contents) return put_c_literal(output, *argument.contents);
    if (argument.field == nullptr) return put_hex_or_zero(output, argument.bits);
    if (argument.field->type->base == 16) return put_pointer(output, argument.bits);
    // The upper half of a register that holds an int is often zero.
    const int64_t number = argument.bits <= UINT32_MAX ? static_cast<int32_t>(argument.bits)
                                                       : static_cast<int64_t>(argument.bits);
    number >= -4095 && number <= largest_decimal ? output.put_signed(number)
                                                 : output.put_hexadecimal(argument.bits);
  }

  Output& output_;
  const Syscall& call_;
  const size_t start_;
};

/// Writes the results of fcntl that are flags. False for any other.
bool put_flags_result(Output& output, const Syscall& call) {
  const Syscall::Argument* const command = call.argument(ArgumentKind::fcntl_command);
  if (command == nullptr || !call.kind->is_local) return false;
  if (static_cast<uint32_t>(command->bits) == F_GETFD && call.result == FD_CLOEXEC) {
    output.put("0x1 (flags FD_CLOEXEC)");
    return true;
  }
  if (static_cast<uint32_t>(command->bits) != F_GETFL) return false;
  put_hex_or_zero(output, call.result);
  output.put(" (flags ");
  put_syscall_constant(output, ArgumentKind::open_flags, call.result);
  output.put(')');
  return true;
}

}  // namespace

void put_syscall_arguments(Output& output, const Syscall& call) { ArgumentWriter(output, call).write(); }

std::string error_name(const Syscall& call) {
  if (const Restart* const restart = restart_of(call)) return restart->name;
  return has_error_name(call) ? ::strerrorname_np(call.error()) : fmt::format("(errno {})", call.error());
}

void put_syscall_result(Output& output, const Syscall& call) {
  const std::string_view name = call.kind->name;
  if (const Restart* const restart = restart_of(call)) {
    output.put(fmt::format("? {} ({})", restart->name, restart->meaning));
  } else if (call.error() != 0) {
    output.put("-1 " + error_name(call));
    if (has_error_name(call)) output.put(fmt::format(" ({})", ::strerrordesc_np(call.error())));
  } else if (name.starts_with("mmap") || name == "mremap" || name == "brk" || name == "shmat") {
    put_hex_or_zero(output, call.result);
  } else if (name == "umask") {
    output.put(fmt::format("0{:02o}", call.result));
  } else if (!put_flags_result(output, call)) {
    output.put_signed(call.result);
  }
}

}  // namespace weft::present
