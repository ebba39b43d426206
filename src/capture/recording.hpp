#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>

#include "capture/source.hpp"
#include "capture/trace_folder.hpp"

namespace weft::capture {

struct Totals {
  uint64_t events = 0;
  uint64_t lost = 0;
  uint64_t size_bytes = 0;
};

/// Sources, and the trace that they fill. Its calls follow those of a Source. Failures throw Error.
class Recording final : private Output {
 public:
  /// Checks the options and claims what the sources need. No earlier trace is touched until commit().
  Recording(const RecordingOptions& options, std::function<void(const std::string&)> on_warning);
  ~Recording() override;

  /// For a source that the options do not describe; before start().
  void add_source(std::unique_ptr<Source> source) { sources_.push_back(std::move(source)); }

  std::vector<std::string> environment() const;
  void start(const Target& target);
  /// Puts the trace in its place, once the program is known to run.
  void commit() { folder_.commit(); }

  /// Drains the sources, then sleeps until one of them is due, one of `descriptors` is readable, or
  /// `longest_ns` have passed.
  void drain_and_wait(const std::vector<int>& descriptors, uint64_t longest_ns = UINT64_MAX);

  /// Stops the sources, writes what is left and marks the trace complete.
  void finish();
  /// After a failure: lets go of the sources, and leaves the trace as it is.
  void abandon();

  const std::string& path() const { return folder_.path(); }
  Totals totals() const;
  /// Why there are no events: a sentence from each source.
  std::vector<std::string> explain_silence() const;

 private:
  ctf_writer::TraceWriter& trace() override { return trace_; }
  ctf_writer::EventSink& open_sink(const std::string& kind, const ChannelOptions& channel) override;
  void warn(const std::string& text) override;
  void flush();

  std::function<void(const std::string&)> on_warning_;
  std::set<std::string> warnings_;
  TraceFolder folder_;
  ctf_writer::TraceWriter trace_;
  std::vector<std::unique_ptr<ctf_writer::EventSink>> sinks_;
  std::vector<std::unique_ptr<Source>> sources_;
  uint64_t next_flush_ns_ = 0;
};

}  // namespace weft::capture
