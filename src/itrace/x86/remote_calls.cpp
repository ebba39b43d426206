#include "itrace/x86/remote_calls.hpp"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>

namespace weft::itrace::x86 {
namespace {

constexpr uint64_t red_zone_bytes = 128;
constexpr int max_call_steps = 10'000;

/// Any two bytes that spell `syscall` will do, so the program's code need not be changed.
uint64_t find_system_call(const AddressSpace& space) {
  constexpr uint8_t wanted[] = {0x0f, 0x05};
  for (auto mapping = space.mappings().rbegin(); mapping != space.mappings().rend(); ++mapping) {
    if (!mapping->is_executable || mapping->is_volatile()) continue;
    for (uint64_t page = mapping->range.begin; page < mapping->range.end; page += page_bytes) {
      uint8_t buffer[page_bytes];
      const std::span<uint8_t> bytes = space.read(page, buffer);
      if (const auto found = std::ranges::search(bytes, wanted))
        return page + (found.begin() - bytes.begin());
    }
  }
  return 0;
}

}  // namespace

RemoteCalls::RemoteCalls(Thread& thread, AddressSpace& space)
    : thread_(thread), space_(space), saved_(thread.registers()), saved_mask_(thread.signal_mask()) {
  // The kernel takes a blocked signal's handler away if it has to force that signal.
  thread_.set_signal_mask(~(signal_bit(SIGTRAP) | signal_bit(SIGSEGV) | signal_bit(SIGSYS)));
}

RemoteCalls::~RemoteCalls() {
  try {
    thread_.set_registers(saved_);
    thread_.set_signal_mask(saved_mask_);
    if (owes_stop_) ::syscall(SYS_tkill, thread_.tid(), SIGSTOP);
  } catch (const ThreadGone&) {  // NOLINT(bugprone-empty-catch): the next request finds that out too.
  }
}

bool RemoteCalls::step() {
  for (;;) {
    thread_.resume(Thread::Until::step);
    // The thread's end is left for the tracer's own wait.
    siginfo_t change{};
    if (TEMP_FAILURE_RETRY(::waitid(P_PID, thread_.tid(), &change, WEXITED | WSTOPPED | WNOWAIT | __WALL)) !=
            0 ||
        change.si_code != CLD_TRAPPED || change.si_status >> 8 == PTRACE_EVENT_EXIT) {
      throw ThreadGone();
    }
    ::waitid(P_PID, thread_.tid(), &change, WSTOPPED | WNOHANG | __WALL);
    if (change.si_status == SIGSTOP) {
      owes_stop_ = true;
    } else if (change.si_status >> 8 == 0) {
      return change.si_status == SIGTRAP;
    }
  }
}

int64_t RemoteCalls::system_call(uint64_t number, std::initializer_list<uint64_t> arguments) {
  if (system_call_address_ == 0) system_call_address_ = find_system_call(space_);
  if (system_call_address_ == 0) return -ENOSYS;
  Registers registers = saved_;
  registers.set_ip(system_call_address_);
  registers.raw.orig_rax = UINT64_MAX;
  registers[rax] = number;
  constexpr Register order[] = {rdi, rsi, rdx, r10, r8, r9};
  for (size_t index = 0; index < arguments.size(); ++index)
    registers[order[index]] = arguments.begin()[index];
  thread_.set_registers(registers);
  if (step()) return static_cast<int64_t>(thread_.registers()[rax]);
  // A filter that refuses the call with a signal leaves the step's own trap pending.
  if (thread_.has_unreported_fault()) step();
  return -EPERM;
}

uint64_t RemoteCalls::call(uint64_t function) {
  Registers registers = saved_;
  const uint64_t frame = ((saved_.sp() - red_zone_bytes) & ~uint64_t{15}) - 16 - saved_.word_bytes();
  registers.set_ip(function);
  registers.raw.orig_rax = UINT64_MAX;
  registers[rsp] = frame;
  space_.write_word(frame, saved_.word_bytes(), saved_.ip());
  thread_.set_registers(registers);
  for (int steps = 0; steps < max_call_steps && step(); ++steps) {
    registers = thread_.registers();
    if (registers.sp() > frame) return registers[rax];
  }
  return 0;
}

}  // namespace weft::itrace::x86
