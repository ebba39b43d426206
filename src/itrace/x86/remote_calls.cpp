#include "itrace/x86/remote_calls.hpp"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>

#include "itrace/signal_mask.hpp"
#include "itrace/x86/system_calls.hpp"

namespace weft::itrace::x86 {
namespace {

constexpr int max_call_steps = 10'000;

/// Finds the two bytes of a `syscall` instruction anywhere in the program's code, so that no code need be
/// patched.
uint64_t find_system_call(const AddressSpace& space) {
  constexpr uint8_t wanted[] = {0x0f, 0x05};
  for (auto mapping = space.mappings().rbegin(); mapping != space.mappings().rend(); ++mapping) {
    if (!mapping->is_executable || mapping->is_mutable()) continue;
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
    : thread_(thread), space_(space), saved_(thread.registers()), saved_mask_(thread.signal_mask()) {}

RemoteCalls::~RemoteCalls() {
  try {
    thread_.set_registers(saved_);
    thread_.set_signal_mask(saved_mask_);
    if (has_suppressed_sigstop_) ::syscall(SYS_tkill, thread_.tid(), SIGSTOP);
  } catch (const ThreadGone&) {  // NOLINT(bugprone-empty-catch): the next request finds that out too.
  }
}

/// Waits for the thread's next stop. Returns its signal, with any ptrace event in the second byte.
int RemoteCalls::await_stop() const {
  // WNOWAIT leaves the thread's exit for the tracer's main loop to reap.
  siginfo_t change{};
  if (TEMP_FAILURE_RETRY(::waitid(P_PID, thread_.tid(), &change, WEXITED | WSTOPPED | WNOWAIT | __WALL)) !=
          0 ||
      change.si_code != CLD_TRAPPED || change.si_status >> 8 == PTRACE_EVENT_EXIT) {
    throw ThreadGone();
  }
  ::waitid(P_PID, thread_.tid(), &change, WSTOPPED | WNOHANG | __WALL);
  thread_.note_stop();
  return change.si_status;
}

/// Resumes the thread, and returns the signal of its next stop. A SIGSTOP is passed over, and sent again
/// later.
int RemoteCalls::run(Thread::Until until) {
  for (;;) {
    thread_.resume(until);
    const int status = await_stop();
    if (status == SIGSTOP) {
      has_suppressed_sigstop_ = true;
    } else if (status >> 8 == 0) {
      return status;
    }
  }
}

bool RemoteCalls::can_make_system_calls(const Thread& thread, const TaskStatus& status) {
  return !thread.registers().is_32_bit() && !status.has_own_seccomp_filter();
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
  // SIGSYS stays unblocked. A seccomp filter may force it, and the kernel would then remove a blocked
  // handler.
  thread_.set_signal_mask(~signal_bit(SIGSYS));
  if (run(Thread::Until::system_call) != system_call_signal) return -EPERM;
  run(Thread::Until::system_call);
  if (thread_.has_unreported_fault()) {
    run(Thread::Until::signal);
    return -EPERM;
  }
  // End at a PTRACE_INTERRUPT stop, from which the kernel can still restart the system call that the thread
  // was in.
  thread_.resume_briefly();
  await_stop();
  return static_cast<int64_t>(thread_.registers()[rax]);
}

/// Reads the signal's kernel sigaction, whose first word is the handler, to below the thread's stack. Returns
/// its address, or 0 on failure.
uint64_t RemoteCalls::read_action(int signal) {
  constexpr uint64_t action_bytes = 32;
  const uint64_t action = below_red_zone(saved_) - action_bytes;
  const auto number = static_cast<uint64_t>(signal);
  return system_call(SYS_rt_sigaction, {number, 0, action, sizeof(SignalSet)}) == 0 ? action : 0;
}

uint64_t RemoteCalls::signal_handler(int signal) {
  const uint64_t action = read_action(signal);
  return action != 0 ? space_.read_word(action, sizeof action) : 0;
}

void RemoteCalls::set_signal_handler(int signal, uint64_t handler) {
  const uint64_t action = read_action(signal);
  if (action == 0) return;
  space_.write_word(action, sizeof handler, handler);
  system_call(SYS_rt_sigaction, {static_cast<uint64_t>(signal), action, 0, sizeof(SignalSet)});
}

uint64_t RemoteCalls::call(uint64_t function) {
  Registers registers = saved_;
  const uint64_t frame = below_red_zone(saved_) - 16 - saved_.word_bytes();
  registers.set_ip(function);
  registers.raw.orig_rax = UINT64_MAX;
  registers[rsp] = frame;
  space_.write_word(frame, saved_.word_bytes(), saved_.ip());
  thread_.set_registers(registers);
  thread_.set_signal_mask(~(tracer_signals | signal_bit(SIGSYS)));
  for (int steps = 0; steps < max_call_steps && run(Thread::Until::step) == SIGTRAP; ++steps) {
    registers = thread_.registers();
    if (registers.sp() > frame) return registers[rax];
  }
  return 0;
}

}  // namespace weft::itrace::x86
