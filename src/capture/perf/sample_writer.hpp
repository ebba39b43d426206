#pragma once

#include "capture/perf/perf_channel.hpp"
#include "capture/perf/processes.hpp"
#include "capture/perf/sample.hpp"
#include "capture/stacks/kernel_stacks.hpp"
#include "capture/stacks/unwinder.hpp"
#include "capture/tracefs/cpu_buffer.hpp"
#include "capture/tracefs/printing_files.hpp"

namespace weft::capture {

/// What the writers of all channels share.
struct SampleTools {
  Output& output;
  Processes& processes;
  Unwinder& unwinder;
  KernelStacks& kernel_stacks;
  PrintingFiles* printing_files;  ///< Null without kernel events.
  bool is_whole_system;
};

/// Writes the records of a channel's rings to its sink.
class SampleWriter {
 public:
  /// Declares the channel's events.
  SampleWriter(PerfChannel& channel, const SampleTools& tools);

  /// 0 for a record that has no time, so that the merge takes it at once.
  static uint64_t time_of(std::span<const std::byte> record);
  void write(uint32_t cpu, std::span<const std::byte> record);
  /// Reports the last losses, which no later record has announced.
  void finish();
  void forget_thread(uint32_t tid);

 private:
  struct Cpu {
    uint64_t latest_ns = 0;
    uint64_t lost_count = 0;
    uint64_t unreported_count = 0;
    uint64_t last_stream_id = 0;
    std::vector<std::byte> last_raw;
  };

  /// An event's bytes, but for its counters and stacks, which come before `fields`.
  struct Parts {
    ftrace::Bytes context;
    ftrace::Bytes probe_context;
    ftrace::Bytes fields;
  };

  void declare(PerfKind& kind);
  ctf_writer::EventId declare_with_contexts(const PerfKind& kind, ctf_writer::EventLayout layout);
  ctf_writer::EventId probe_id(const PerfKind& kind, size_t layout);
  void write_sample(uint32_t cpu, PerfKind& kind);
  void write_event(const PerfKind& kind, const ctf_writer::Origin& origin, ctf_writer::EventId id,
                   const Parts& parts);
  void write_switch(uint32_t cpu, std::span<const std::byte> record);
  void report_loss(uint32_t cpu, uint64_t until_ns);
  bool is_second_delivery(Cpu& cpu, const PerfKind& kind) const;
  StackFields user_stack(const PerfKind& kind);
  std::span<const uint64_t> counter_values(uint32_t cpu, const PerfKind& kind);
  ftrace::Bytes tracepoint_fields(PerfKind& kind, ctf_writer::Origin& origin);
  ftrace::Bytes software_fields();
  void translate_ids(const PerfKind& kind);

  PerfChannel& channel_;
  const Contexts& contexts_;
  SampleTools tools_;
  ctf_writer::EventSink& sink_;
  uint64_t shift_ns_ = time_namespace_shift_ns();
  bool is_contained_;
  ctf_writer::EventId switch_id_{};
  ProbeDecoder* probes_ = nullptr;
  std::vector<std::optional<ctf_writer::EventId>> probe_ids_;  ///< For each of its layouts.
  std::vector<Cpu> cpus_;
  std::unordered_map<uint32_t, uint32_t> tids_by_host_tid_;
  Sample sample_{};
  std::vector<uint64_t> reading_;
  std::vector<std::byte> raw_, converted_;
};

}  // namespace weft::capture
