#pragma once

#include "capture/guardian.hpp"
#include "capture/tracefs/tracefs.hpp"
#include "formats/ftrace/page.hpp"

namespace weft::capture {

/// A private tracefs instance: its own buffers, events and filters, on CLOCK_MONOTONIC. It starts switched
/// off, and a full buffer drops new events. Failures throw Error.
///
/// The kernel refuses to remove an instance while one of its files is open. So an open file shows that the
/// owner is alive, whatever pid namespace it is in. Every other descriptor must be closed before this is
/// destroyed.
class Instance {
 public:
  /// `tracefs` must outlive the instance.
  Instance(const Tracefs& tracefs, uint64_t cpu_buffer_bytes);
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;
  ~Instance();

  const TracefsFolder& folder() const { return folder_; }
  const ftrace::PageLayout& page_layout() const { return page_layout_; }
  uint64_t cpu_buffer_bytes() const { return cpu_buffer_bytes_; }
  std::vector<uint32_t> cpus() const;

  void set(const std::string& path, std::string_view text) const;
  /// Turns the function_graph tracer on. It must come before follow(), and before the buffers are opened.
  void trace_function_graph();
  /// Records only these threads, by the host's ids, and those that they start from now on. Later calls add to
  /// them, and take an RCU grace period. None can be taken out, as the kernel would record the whole system
  /// while the list is rewritten.
  void follow(const std::vector<uint32_t>& host_tids) const;
  /// The threads that it records now, sorted.
  std::vector<uint32_t> followed() const;
  /// Pauses and resumes all events at once.
  void set_recording(bool is_on) const { set("tracing_on", is_on ? "1" : "0"); }

 private:
  void create();
  void configure();
  void remove();

  const Tracefs& tracefs_;
  uint64_t cpu_buffer_bytes_;
  std::string path_;
  TracefsFolder folder_;
  Descriptor keep_alive_file_;
  ftrace::PageLayout page_layout_;
  /// Only with the function graph, whose hooks would slow the whole machine if a killed recorder left them.
  std::optional<Guardian> graph_guardian_;
};

/// Removes the instances of recorders that were killed.
void remove_abandoned_instances(const Tracefs& tracefs);

}  // namespace weft::capture
