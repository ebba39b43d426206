#include "capture/stacks/interrupted_stack.hpp"

#include "base/bytes.hpp"
#include "base/files.hpp"
#include "base/proc.hpp"
#include "base/whole_number.hpp"
#include "capture/stacks/live_memory.hpp"

namespace weft::capture {
namespace {

/// The kernel's ucontext on x86-64.
struct SignalFrame {
  uint64_t flags, link;
  uint64_t stack_begin, stack_flags, stack_size;  ///< Of the alternate stack.
  uint64_t other_registers[15], sp, rest[16];
  uint64_t blocked_signals;

  bool is_on_alternate_stack(uint64_t address) const { return address - stack_begin < stack_size; }
};
static_assert(sizeof(SignalFrame) == 304);

/// Nothing while the thread runs. The file ends in the stack pointer and the instruction pointer.
std::optional<uint64_t> stack_pointer_of(uint32_t tid) {
  const std::string text = read_file(proc_folder_of(tid) + "/syscall").value_or("");
  const std::string_view before_ip = std::string_view(text).substr(0, text.rfind(" 0x"));
  const size_t start = before_ip.rfind(" 0x");
  return start == std::string_view::npos ? std::nullopt
                                         : whole_number<uint64_t>(before_ip.substr(start + 3), 16);
}

bool is_handling(uint32_t tid, uint64_t frame_address, std::span<const std::byte> copy) {
  // A later signal would have put its own frame there. A handler that returns leaves its frame as it is.
  if (!std::ranges::equal(read_live_memory(tid, frame_address, copy.size()), copy)) return false;
  const auto frame = load<SignalFrame>(copy.data());
  if (const auto sp = stack_pointer_of(tid)) return frame.is_on_alternate_stack(*sp) && *sp <= frame_address;
  // A signal is blocked while it is handled.
  const uint64_t blocked = TaskStatus(tid).number("SigBlk", 16);
  return (blocked & ~frame.blocked_signals) != 0;
}

}  // namespace

InterruptedStack read_interrupted_stack(uint32_t tid, uint64_t frame_address,
                                        std::span<const std::byte> frame, size_t max_bytes) {
  if (frame.size() < sizeof(SignalFrame)) return {};
  frame = frame.first(sizeof(SignalFrame));
  const auto saved = load<SignalFrame>(frame.data());
  if (!saved.is_on_alternate_stack(frame_address) || saved.is_on_alternate_stack(saved.sp) ||
      !is_handling(tid, frame_address, frame))
    return {};
  InterruptedStack stack = {saved.sp, read_live_memory(tid, saved.sp, max_bytes)};
  return is_handling(tid, frame_address, frame) ? stack : InterruptedStack{};
}

}  // namespace weft::capture
