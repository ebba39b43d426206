#include "present/explain/places.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.hpp"

namespace weft::present {
namespace {

std::string in_frame(const CallStack& stack, const StackFrame* frame, bool with_caller) {
  if (frame == nullptr) return {};
  return " in " + describe_frame(*frame) +
         (with_caller && stack.caller ? " from " + stack.user[*stack.caller].function : "");
}

}  // namespace

std::string describe_frame(const StackFrame& frame) {
  if (frame.symbol.empty())
    return fmt::format("{}+{:#x}", frame.function,
                       frame.module_address != 0 ? frame.module_address : frame.address);
  if (frame.file.empty()) return frame.function;
  // A compiler gives line 0 to an instruction that several lines share.
  return fmt::format("{} ({}{})", frame.function, frame.file.substr(frame.file.rfind('/') + 1),
                     frame.line != 0 ? fmt::format(":{}", frame.line) : "");
}

const StackFrame* sampled_frame(const CallStack& stack) {
  if (stack.place) return &stack.user[*stack.place];
  const auto named =
      std::ranges::find_if(stack.user, [](const StackFrame& frame) { return !frame.symbol.empty(); });
  return named != stack.user.end() ? &*named : nullptr;
}

std::string describe_place(const Explanation& explanation, StackId stack) {
  return explanation.stacks.at(stack).place ? describe_sampled_place(explanation, stack) : "";
}

std::string describe_sampled_place(const Explanation& explanation, StackId stack) {
  const CallStack& frames = explanation.stacks.at(stack);
  return in_frame(frames, sampled_frame(frames), true);
}

std::string describe_place(const Explanation& explanation, const FunctionTime& function) {
  const CallStack& frames = explanation.stacks.at(function.stack);
  return in_frame(frames, sampled_frame(frames), !function.caller.empty());
}

std::string describe_quota(const CpuQuota& quota) {
  if (quota.cgroup.empty()) return " by the CPU quota of a cgroup outside this container";
  return fmt::format(" by the CPU quota of cgroup {}, {} in each {}", quota.cgroup,
                     format_duration(quota.quota_ns), format_duration(quota.period_ns));
}

std::string describe_process(const ProcessInfo& process) {
  constexpr size_t max_bytes = 90;
  std::string_view command = process.command;
  command.remove_prefix(command.substr(0, command.find(' ')).rfind('/') + 1);
  if (command.size() <= max_bytes) return fmt::format("{} [{}]", command, process.pid);
  const auto character_start = [&](size_t at) {
    while (at != 0 && (command[at] & 0xc0) == 0x80) --at;
    return at;
  };
  return fmt::format("{} ... {} [{}]", command.substr(0, character_start(max_bytes * 2 / 3)),
                     command.substr(character_start(command.size() - max_bytes / 3)), process.pid);
}

std::string describe_thread(const ThreadInfo& thread) {
  return thread.tid == 0 ? "a thread outside this container" : describe_thread(thread.tid, thread.comm);
}

std::string describe_waker(const Part& part) {
  return part.other_goroutine != 0 ? fmt::format("goroutine {}", part.other_goroutine)
                                   : describe_thread(part.other.value_or(ThreadInfo()));
}

std::string describe_thread(int64_t tid, std::string_view comm) {
  return comm.empty() || comm == "<...>" ? fmt::format("thread {}", std::abs(tid))
                                         : fmt::format("{} [{}]", comm, std::abs(tid));
}

}  // namespace weft::present
