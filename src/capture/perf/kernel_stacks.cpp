#include "capture/perf/kernel_stacks.hpp"

#include <linux/perf_event.h>

#include <algorithm>

#include "base/files.hpp"
#include "base/text.hpp"
#include "unwind/stack_record.hpp"

namespace weft::capture {
namespace {

constexpr uint32_t most_tracer_frames = 4;

bool is_tracer_function(std::string_view name) {
  constexpr std::string_view prefixes[] = {"perf_trace_",  "do_perf_trace_", "perf_syscall_e",
                                           "__traceiter_", "__probestub_",   "trace_event_raw_event_",
                                           "__do_trace_"};
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

}  // namespace

KernelStacks::KernelStacks(Output& output)
    : output_(output), symbols_(read_file("/proc/kallsyms").value_or("")) {}

uint32_t KernelStacks::most_frames() {
  const std::string text = read_file("/proc/sys/kernel/perf_event_max_stack").value_or("");
  return static_cast<uint32_t>(leading_number(text).value_or(PERF_MAX_STACK_DEPTH));
}

uint16_t KernelStacks::frames_to_ask(uint32_t depth) {
  return static_cast<uint16_t>(std::min(depth + most_tracer_frames + 1, most_frames()));
}

bool KernelStacks::is_in_tracer(uint64_t address) {
  const auto [place, is_new] = is_tracer_by_address_.try_emplace(address);
  if (is_new) {
    const auto* const symbol = symbols_.find(address);
    place->second = symbol != nullptr && is_tracer_function(symbol->name);
    // It may be a return address, which belongs to the function before if that ends in a call.
    unwritten_.insert(unwritten_.end(), {address, address - 1});
  }
  return place->second;
}

StackFields KernelStacks::convert(std::span<const uint64_t> chain, uint32_t depth) {
  if (!chain.empty() && chain[0] >= PERF_CONTEXT_MAX) chain = chain.subspan(1);
  const bool is_full = chain.size() >= most_frames_;
  while (chain.size() > 1 && is_in_tracer(chain[0])) chain = chain.subspan(1);
  const auto kept = chain.first(std::min<size_t>(chain.size(), depth));
  for (const uint64_t address : kept) is_in_tracer(address);
  return {std::as_bytes(kept), is_full || kept.size() < chain.size() ? unwind::stack_cut : uint8_t{0}};
}

void KernelStacks::flush() {
  if (unwritten_.empty()) return;
  const std::string text = symbols_.excerpt(std::exchange(unwritten_, {}));
  if (!file_) {
    file_ = output_.trace().create_file("weft/stack_symbols");
    if (text.empty())
      output_.warn(
          "kernel stacks will have no names, as /proc/kallsyms hides its addresses from this user; run weft "
          "with sudo");
  }
  output_.trace().append(file_, text);
}

}  // namespace weft::capture
