#pragma once

#include "capture/tracefs/function_graph.hpp"
#include "capture/tracefs/printing_files.hpp"
#include "capture/tracefs/record_converter.hpp"
#include "capture/tracefs/thread_watcher.hpp"

namespace weft::capture {

/// Writes an instance's raw records to a sink, each under the thread that caused it.
class RecordWriter {
 public:
  RecordWriter(const Tracefs& tracefs, ThreadWatcher& threads, ctf_writer::TraceWriter& trace,
               ctf_writer::EventSink& sink);

  /// Declares an event, which must come before its records.
  void add_event(KernelEvent event, const std::vector<KernelState>& states);
  /// Declares stack:interrupt, for the records of ftrace:kernel_stack.
  void add_interrupt_stacks(KernelEvent event);

  /// Writes a CPU's records from before `horizon_ns`, and its losses. False if it stopped after `max_pages`.
  bool drain(CpuBuffer& buffer, uint64_t horizon_ns, size_t max_pages);
  /// The same for all CPUs at once and in time order, with only the records that `graph` keeps.
  bool drain(std::vector<CpuBuffer>& buffers, uint64_t horizon_ns, size_t max_pages, FunctionGraph& graph);
  void write_losses(CpuBuffer& buffer);
  void write_side_files() { printing_files_.write_symbols(); }

 private:
  struct Kind {
    KernelEvent event;
    RecordConverter converter;
    ctf_writer::EventId id;
    const ftrace::Field* thread;
    const ftrace::Field* thread_name;             ///< Where the record itself names its thread; mostly null.
    const ftrace::Field* other_thread = nullptr;  ///< The one that is woken, or switched to.
    std::vector<ftrace::Field> symbols;
    std::vector<ftrace::Field> thread_ids;  ///< Only in a pid namespace.
    bool is_format_stored = false;
    const ftrace::Field *frame_count = nullptr, *frames = nullptr;  ///< Only for a stack.
  };

  struct HeldRecord {
    uint64_t time_ns;
    uint32_t cpu;
    uint32_t size;
    size_t offset;  ///< In `held_bytes_`.
  };

  void write(uint32_t cpu, uint64_t time_ns, ftrace::Bytes record);
  void keep(std::unique_ptr<Kind> kind);
  bool is_excluded(const Kind& kind, uint32_t cpu, uint64_t time_ns, ftrace::Bytes record);
  void write_stack(const Kind& kind, uint64_t time_ns, ftrace::Bytes record);
  ftrace::Bytes translate_ids(const Kind& kind, uint64_t time_ns, ftrace::Bytes record);

  ThreadWatcher& threads_;
  ctf_writer::EventSink& sink_;
  PrintingFiles printing_files_;
  uint64_t shift_ns_ = time_namespace_shift_ns();
  std::vector<std::unique_ptr<Kind>> kinds_by_kernel_id_;
  uint32_t current_host_tid_ = 0;
  ThreadTable::Identity current_;
  std::vector<bool> was_excluded_on_cpu_;  ///< Of each CPU's latest record.
  std::vector<std::byte> converted_;
  std::vector<std::byte> translated_;
  std::vector<HeldRecord> held_;  ///< Read, but later than what another CPU has been read up to.
  std::vector<std::byte> held_bytes_;
};

}  // namespace weft::capture
