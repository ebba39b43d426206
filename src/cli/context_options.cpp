#include "cli/context_options.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "base/units.hpp"
#include "capture/probes/arguments.hpp"
#include "cli/counts.hpp"
#include "unwind/stack_record.hpp"

namespace weft::cli {
namespace {

constexpr uint32_t most_sample_hz = 100'000;

uint32_t parse_stack_bytes(const std::string& text) {
  constexpr uint64_t most_bytes = uint64_t{64} * 1024;
  const uint64_t size = parse_size_bytes(text);
  if (size < 64 || size > most_bytes)
    throw UsageError{fmt::format("--stack-bytes takes from 64 to 64K, the kernel's limit, not {}", text)};
  // The kernel wants whole words, and a size that fits 16 bits.
  return static_cast<uint32_t>(std::min(size, most_bytes - 1) & ~uint64_t{7});
}

void add_contexts(capture::Contexts& contexts, std::string_view list) {
  do {
    contexts.add(std::string(trim(take_until(list, ','))));
  } while (!list.empty());
}

void add_probe(capture::ChannelOptions& channel, const std::string& target) {
  if (target.empty() || target.ends_with(':')) throw UsageError{"--probe needs a function's name"};
  if (std::ranges::find(channel.probes, target, &capture::ProbeOptions::target) != channel.probes.end()) {
    throw UsageError{fmt::format("--probe {} is given twice", target)};
  }
  channel.probes.push_back({target});
}

void set_signature(capture::ChannelOptions& channel, const std::string& text) {
  if (channel.probes.empty()) throw UsageError{"--signature must follow the --probe that it applies to"};
  capture::parse_signature(text);
  channel.probes.back().signature = text;
}

}  // namespace

std::vector<Option> context_options(capture::RecordingOptions& recording) {
  using Text = const std::string&;
  auto& channels = recording.channels;
  return {
      {"--context", "LIST",
       "Add to the channel's events: callstack-user, callstack-kernel, preemptible, need_reschedule, "
       "migratable, interruptible, perf:thread:COUNTER",
       [&](Text list) { add_contexts(channels.back().contexts, list); }, capture::context_names()},
      {"--stack-depth", "FRAMES", "The most frames in each of the channel's stacks (128)",
       [&](Text text) {
         channels.back().contexts.stack_depth =
             static_cast<uint32_t>(parse_count(text, 1, unwind::max_stack_depth));
       }},
      {"--stack-bytes", "SIZE", "How much of a user stack the kernel copies for weft to unwind (32K)",
       [&](Text text) { channels.back().contexts.stack_bytes = parse_stack_bytes(text); }},
      {"--sample", "HZ", "Sample each running thread's stack this many times a second",
       [&](Text text) {
         channels.back().sample_hz = static_cast<uint32_t>(parse_count(text, 1, most_sample_hz));
       }},
      {"--probe", "FUNCTION", "Record calls: NAME or glob, FILE:NAME, kernel:NAME; or usdt:PROVIDER:NAME",
       [&](Text target) { add_probe(channels.back(), target); }},
      {"--signature", "TYPES", "What the --probe before it takes and gives: 'string path, s32 flags -> s32'",
       [&](Text text) { set_signature(channels.back(), text); }},
  };
}

void check_contexts(const capture::RecordingOptions& recording) {
  const bool picks_tracepoints = std::ranges::any_of(
      recording.channels, [](const auto& channel) { return !channel.tracepoints.empty(); });
  for (const capture::ChannelOptions& channel : recording.channels) {
    if (!channel.kernel_events.empty() || !channel.probes.empty() || channel.sample_hz != 0) continue;
    const capture::Contexts& contexts = channel.contexts;
    const bool has_tracepoints =
        recording.records_tracepoints &&
        (picks_tracepoints ? !channel.tracepoints.empty() : &channel == recording.channels.data());
    if (contexts.has_kernel_stack || !contexts.states.empty() || !contexts.counters.empty() ||
        (contexts.has_user_stack && !has_tracepoints)) {
      throw UsageError{
          "this --context needs -e, --sample or --probe in its channel; a program's own tracepoints can have "
          "only callstack-user"};
    }
  }
}

}  // namespace weft::cli
