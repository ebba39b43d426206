#include "capture/stacks/kernel_stacks.hpp"

#include <linux/perf_event.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/text.hpp"
#include "unwind/stack_record.hpp"

namespace weft::capture {
namespace {

constexpr uint32_t most_tracer_frames = 4;
/// A helper, the program and its functions.
constexpr size_t most_bpf_frames = 8;

bool starts_with_any(std::string_view name, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

}  // namespace

uint32_t KernelStacks::most_frames() {
  const std::string text = read_file("/proc/sys/kernel/perf_event_max_stack").value_or("");
  return static_cast<uint32_t>(leading_number(text).value_or(PERF_MAX_STACK_DEPTH));
}

uint16_t KernelStacks::frames_to_ask(uint32_t depth) {
  return static_cast<uint16_t>(std::min(depth + most_tracer_frames + 1, most_frames()));
}

const ftrace::KernelSymbols& KernelStacks::symbols() {
  return symbols_ ? *symbols_ : symbols_.emplace(read_file("/proc/kallsyms").value_or(""));
}

KernelStacks::Known& KernelStacks::look_up(uint64_t address) {
  const auto [place, is_new] = known_.try_emplace(address);
  if (!is_new) return place->second;
  const auto* const symbol = symbols().find(address);
  const std::string_view name = symbol != nullptr ? symbol->name : "";
  Function& function = place->second.function = Function::other;
  if (starts_with_any(name, {"perf_trace_", "do_perf_trace_", "perf_syscall_e", "__traceiter_",
                             "__probestub_", "trace_event_raw_event_", "__do_trace_"}))
    function = Function::tracer;
  if (starts_with_any(name, {"bpf_trace_run", "__bpf_trace_"})) function = Function::bpf_caller;
  if (starts_with_any(name, {"asm_sysvec_", "asm_common_interrupt", "fred_entry_", "run_ksoftirqd"}))
    function = Function::interrupt_entry;
  if (name.starts_with("__local_bh_enable")) function = Function::soft_interrupt_caller;
  return place->second;
}

StackFields KernelStacks::convert(Chain chain, uint32_t depth) {
  if (!chain.empty() && chain[0] >= PERF_CONTEXT_MAX) chain = chain.subspan(1);
  const bool is_full = chain.size() >= most_frames_;
  while (chain.size() > 1 && look_up(chain[0]).function == Function::tracer) chain = chain.subspan(1);
  const Chain kept = chain.first(std::min<size_t>(chain.size(), depth));
  for (const uint64_t address : kept) {
    // It may be a return address, which belongs to the function before if that ends in a call.
    if (!std::exchange(look_up(address).is_stored, true))
      unwritten_.insert(unwritten_.end(), {address, address - 1});
  }
  return {std::as_bytes(kept), is_full || kept.size() < chain.size() ? unwind::stack_cut : uint8_t{0}};
}

KernelStacks::Chain KernelStacks::without_bpf_program(Chain chain) {
  for (size_t count = std::min(chain.size(), most_bpf_frames); count != 0; --count) {
    if (look_up(chain[count - 1]).function == Function::bpf_caller) return chain.subspan(count);
  }
  return chain;
}

KernelStacks::Chain KernelStacks::without_interrupted_code(Chain chain) {
  for (size_t index = 0; index < chain.size(); ++index) {
    const Function function = look_up(chain[index]).function;
    if (function == Function::interrupt_entry) return chain.first(index + 1);
    if (function == Function::soft_interrupt_caller) return chain.first(std::min(index + 2, chain.size()));
  }
  // The end of the interrupt's frames is not known, but the innermost are sure to be among them.
  constexpr size_t wakeup_frames = 6;
  return chain.first(std::min(wakeup_frames, chain.size()));
}

void KernelStacks::flush(Output& output) {
  if (unwritten_.empty()) return;
  const std::string text = symbols().excerpt(std::exchange(unwritten_, {}));
  if (!file_) {
    file_ = output.trace().create_file("weft/stack_symbols");
    if (text.empty())
      output.warn(
          "kernel stacks will have no names, as /proc/kallsyms hides its addresses from this user; run weft "
          "with sudo");
  }
  output.trace().append(file_, text);
}

}  // namespace weft::capture
