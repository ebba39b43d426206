#include "itrace/x86/system_calls.hpp"

#include <elf.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "itrace/x86/instruction.hpp"

namespace weft::itrace::x86 {
namespace {

/// The numbers of the 32-bit interface.
enum CompatNumber : uint8_t {
  compat_close = 6,
  compat_mmap = 90,
  compat_munmap = 91,
  compat_sigreturn = 119,
  compat_mprotect = 125,
  compat_mremap = 163,
  compat_rt_sigreturn = 173,
  compat_rt_sigaction = 174,
  compat_mmap2 = 192
};

constexpr uint64_t address_space_end = UINT64_MAX;
constexpr uint64_t system_call_bytes = 2;

bool is_in_system_call(const Registers& registers) {
  return static_cast<int32_t>(registers.raw.orig_rax) >= 0;
}

}  // namespace

bool SystemCall::returns_from_handler() const {
  const uint64_t number = registers_.raw.orig_rax;
  return is_compat_ ? number == compat_sigreturn || number == compat_rt_sigreturn
                    : number == SYS_rt_sigreturn;
}

Range SystemCall::remapped(uint64_t result) const {
  const user_regs_struct& raw = registers_.raw;
  if (is_compat_) return {};
  switch (raw.orig_rax) {
    case SYS_mmap:
      return result < -page_bytes ? Range{result, result + raw.rsi} : Range{};
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_pkey_mprotect:
    case SYS_madvise:
    case SYS_remap_file_pages:
      return {raw.rdi, raw.rdi + raw.rsi};
    case SYS_mremap:
      if ((raw.r10 & MREMAP_FIXED) != 0) return {0, address_space_end};
      return {raw.rdi, raw.rdi + raw.rsi};
    default:
      return {};
  }
}

std::optional<Range> SystemCall::unmapped(uint64_t result) const {
  const user_regs_struct& raw = registers_.raw;
  const bool is_mremap = raw.orig_rax == SYS_mremap && (raw.r10 & MREMAP_DONTUNMAP) == 0;
  if (is_compat_ || result >= -page_bytes || (raw.orig_rax != SYS_munmap && !is_mremap)) return std::nullopt;
  const auto after = [&](uint64_t size) { return (raw.rdi + size + page_bytes - 1) & -page_bytes; };
  const Range range = {after(is_mremap && result == raw.rdi ? raw.rdx : 0), after(raw.rsi)};
  return range.begin < range.end ? std::optional(range) : std::nullopt;
}

bool SystemCall::may_map_code() const {
  const user_regs_struct& raw = registers_.raw;
  const uint64_t number = raw.orig_rax;
  if (is_compat_) {
    return number == compat_mmap || number == compat_mmap2 || number == compat_munmap ||
           number == compat_mprotect || number == compat_mremap;
  }
  return number == SYS_shmat || number == SYS_shmdt ||
         ((number == SYS_mmap || number == SYS_mprotect || number == SYS_pkey_mprotect) &&
          (raw.rdx & PROT_EXEC) != 0);
}

int SystemCall::changed_signal() const {
  const user_regs_struct& raw = registers_.raw;
  if (is_compat_) return raw.orig_rax == compat_rt_sigaction && raw.rcx != 0 ? static_cast<int>(raw.rbx) : 0;
  return raw.orig_rax == SYS_rt_sigaction && raw.rsi != 0 ? static_cast<int>(raw.rdi) : 0;
}

bool can_run_in_cache(uint32_t number) {
  constexpr uint32_t uretprobe = 335;
  constexpr uint32_t uprobe = 336;
  constexpr uint32_t watched[] = {SYS_clone,
                                  SYS_clone3,
                                  SYS_fork,
                                  SYS_vfork,
                                  SYS_execve,
                                  SYS_execveat,
                                  SYS_exit,
                                  SYS_exit_group,
                                  SYS_rt_sigreturn,
                                  SYS_rt_sigaction,
                                  SYS_rt_sigprocmask,
                                  SYS_rt_sigsuspend,
                                  SYS_rt_sigpending,
                                  SYS_rt_sigtimedwait,
                                  SYS_ppoll,
                                  SYS_pselect6,
                                  SYS_epoll_pwait,
                                  SYS_epoll_pwait2,
                                  SYS_io_pgetevents,
                                  SYS_io_uring_enter,
                                  SYS_mmap,
                                  SYS_munmap,
                                  SYS_mprotect,
                                  SYS_pkey_mprotect,
                                  SYS_mremap,
                                  SYS_madvise,
                                  SYS_remap_file_pages,
                                  SYS_shmat,
                                  SYS_shmdt,
                                  SYS_seccomp,
                                  SYS_prctl,
                                  SYS_arch_prctl,
                                  uretprobe,
                                  uprobe};
  return number < known_system_calls && std::ranges::find(watched, number) == std::end(watched);
}

int64_t result_of(const Registers& registers) {
  return registers.is_32_bit() ? static_cast<int32_t>(registers.raw.rax)
                               : static_cast<int64_t>(registers.raw.rax);
}

bool has_just_left_system_call(const Registers& registers, const AddressSpace& space) {
  constexpr uint64_t syscall = 0x050f, int_0x80 = 0x80cd;
  if (!is_in_system_call(registers)) return false;
  const uint64_t instruction = space.read_word(registers.ip() - system_call_bytes, system_call_bytes);
  return (instruction == syscall && registers.raw.rcx == registers.ip()) || instruction == int_0x80;
}

void undo_restart(Registers& registers, uint64_t number) {
  registers.set_ip(registers.ip() + system_call_bytes);
  registers.raw.orig_rax = number;
}

std::vector<uint64_t> find_sigaction_calls(const symbols::ElfFile& file) {
  constexpr char load_number[] = {'\xb8', SYS_rt_sigaction, 0, 0, 0};  // mov eax, ...
  constexpr int max_distance = 8;
  std::vector<uint64_t> addresses;
  for (const symbols::ElfFile::Segment& segment : file.segments()) {
    if (segment.type != PT_LOAD || (segment.flags & PF_X) == 0 || !file.is_x86_64()) continue;
    const std::string_view text = file.bytes_at(segment.address);
    const std::span code(reinterpret_cast<const uint8_t*>(text.data()), text.size());
    for (size_t offset = 0; offset < code.size();) {
      const void* const load = ::memmem(&code[offset], code.size() - offset, load_number, sizeof load_number);
      if (load == nullptr) break;
      offset = static_cast<const uint8_t*>(load) - code.data() + sizeof load_number;
      for (int distance = 0; distance < max_distance; ++distance) {
        const Instruction next = decode(code.subspan(offset), segment.address + offset, false);
        if (next.kind == Instruction::Kind::system_call) addresses.push_back(next.address);
        if (next.kind != Instruction::Kind::plain || (next.registers & bit_of(rax)) != 0) break;
        offset += next.length;
      }
    }
  }
  return addresses;
}

uint64_t below_red_zone(const Registers& registers) {
  constexpr uint64_t red_zone_bytes = 128;
  return (registers.sp() - red_zone_bytes) & ~uint64_t{15};
}

bool was_interrupted(const Registers& registers) {
  return is_in_system_call(registers) && result_of(registers) == -EINTR;
}

bool will_restart(const Registers& registers) {
  const int64_t result = result_of(registers);
  return is_in_system_call(registers) && (result == erestartsys || result == erestartnointr ||
                                          result == erestartnohand || result == erestart_restartblock);
}

bool restart_after_eintr(Registers& registers) {
  // close has done its work by the time that it is interrupted.
  const uint64_t close = registers.is_32_bit() ? int{compat_close} : SYS_close;
  if (!was_interrupted(registers) || registers.raw.orig_rax == close) return false;
  registers.raw.rax = erestartnohand;
  return true;
}

void clear_saved_trap_flag(const Registers& at_handler, const AddressSpace& space) {
  // Where the flags lie in a 64-bit context, in a 32-bit one, and in a 32-bit frame without one.
  const user_regs_struct& raw = at_handler.raw;
  const uint64_t address = !at_handler.is_32_bit() ? raw.rdx + 176
                           : raw.rcx != 0          ? raw.rcx + 84
                                                   : raw.rsp + 72;
  const uint64_t flags = space.read_word(address, 2);
  if ((flags & trap_flag) != 0) space.write_word(address, 2, flags & ~trap_flag);
}

bool has_signal_frame(const Registers& at_entry) { return at_entry.raw.rdx == at_entry.sp() + 8; }

Range alternate_stack(const Registers& at_handler, const AddressSpace& space) {
  // A 32-bit handler without SA_SIGINFO has no such context, and the register is 0.
  const unsigned word = at_handler.word_bytes();
  const uint64_t context = at_handler.is_32_bit() ? at_handler.raw.rcx : at_handler.raw.rdx;
  const uint64_t begin = space.read_word(context + 2 * word, word);
  return {begin, begin + space.read_word(context + 4 * word, word)};
}

}  // namespace weft::itrace::x86
