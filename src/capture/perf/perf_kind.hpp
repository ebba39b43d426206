#pragma once

#include <optional>

#include "capture/perf/event.hpp"
#include "capture/tracefs/record_converter.hpp"
#include "capture/tracefs/selection.hpp"

namespace weft::capture {

class ProbeDecoder;

/// A kernel event or some probes, as the perf source records it.
struct PerfEvent {
  /// The format's names and fields are those that the trace will have.
  SelectedEvent selected;
  std::string role;  ///< As EventLayout::role.
  /// Whether the kernel's print format applies to it.
  bool has_message = true;
  /// Whether the kernel delivers it both to the running thread and to the thread in its field `pid`.
  bool is_delivered_twice = false;

  struct Probes {
    ProbeDecoder* decoder;
    ftrace::Field tag;
    bool is_in_user_code;
    bool is_silent;  ///< Its hits only inform the decoder, so they need no stacks.
  };
  /// Set if this is a set of probes. The decoder then chooses the trace's events, and the format has only the
  /// common fields.
  std::optional<Probes> probes;
};

/// The stacks that an event is to have; 0 for none.
struct StackRequest {
  uint32_t kernel_depth = 0;
  uint32_t user_bytes = 0;
};

/// One kind of perf event in a channel.
struct PerfKind {
  enum Source : uint8_t {
    tracepoint,
    clock,
    page_fault,
    own_switch,  ///< Its records are not samples.
    switch_out,  ///< Never written: it is there for the counters that it reads.
  };

  Source source;
  perf_event_attr attributes;
  PerfEvent event;  ///< For a tracepoint.
  uint32_t kernel_depth = 0;

  std::optional<RecordConverter> converter;
  std::optional<ctf_writer::EventId> id;  ///< Probes have several, which the writer keeps.
  size_t own_context_bytes = 0;           ///< How much of what the converter gives is context.
  std::vector<ftrace::Field> symbols;
  std::vector<ftrace::Field> thread_ids;  ///< Only in a pid namespace.
  std::optional<ftrace::Field> host_tid, preempt_count;
  std::optional<ftrace::Field> subject;  ///< The other thread that the kernel gives the event to.
  bool is_format_stored = false;
};

}  // namespace weft::capture
