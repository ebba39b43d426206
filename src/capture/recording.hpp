#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>

#include "capture/plan.hpp"
#include "capture/source.hpp"
#include "capture/stacks/frame_log.hpp"
#include "capture/trace_folder.hpp"
#include "formats/ctf_writer/sink_group.hpp"

namespace weft::capture {

struct Totals {
  uint64_t events = 0;  ///< Those that are still there.
  uint64_t lost = 0;
  uint64_t overwritten = 0;
  uint64_t omitted = 0;  ///< By --keep-slower-than. Until the end, that includes those still in memory.
  uint64_t size_bytes = 0;
};

struct SpanTotals {
  uint64_t count = 0;  ///< Of those that have ended.
  uint64_t slow = 0;
  uint64_t kept = 0;  ///< The slow ones that have their detail. Some may still be open.
};

class TailSampler;

/// Sources, and the trace that they fill. Its calls follow those of a Source. Failures throw Error.
class Recording final : private Output {
 public:
  /// Plans the recording, and claims what the sources need. No earlier trace is lost until commit().
  Recording(const RecordingOptions& options, std::function<void(const std::string&)> on_warning);
  ~Recording() override;

  /// These two come before start(). The first is for a source that is not in the plan.
  void add_source(std::unique_ptr<Source> source) { sources_.push_back(std::move(source)); }
  void set_watcher(ctf_writer::EventWatcher* watcher) { sinks_.set_watcher(watcher); }

  std::vector<std::string> environment() const;
  void start(const Target& target);
  /// Lets the trace keep the place that start() gave it, once the program is known to run.
  void commit();

  /// Drains the sources, and returns how long the next call can wait.
  uint64_t drain();
  /// Sleeps until a source wants draining, one of `descriptors` is readable, or `longest_ns` have passed.
  void wait(const std::vector<int>& descriptors, uint64_t longest_ns);

  /// Whether the disk is nearly full. The caller must then finish(), and let the program run on. The first
  /// time, it gives the reason as a warning and puts it in the trace. It is cheap, so ask after each drain().
  bool must_stop();

  /// Drains until the sinks have all that happened before the call, or for a bounded time.
  void catch_up();

  /// The processes that any source follows, up to this moment. Some may have ended.
  std::vector<uint32_t> followed_processes();

  void set_paused(bool is_paused);
  bool is_paused() const { return sinks_.is_paused(); }

  /// Keeps the flight recorders from overwriting, for the moment between a trigger and its snapshot.
  void set_held(bool is_held) { sinks_.set_held(is_held); }

  /// Adds the event weft:crash, for a process that has just been found dead.
  void mark_crash(pid_t pid, int signal);

  /// Writes a complete trace with all that is held up to now, and goes on. `path` is treated as -o is.
  /// It throws if the disk has too little room for the trace, and for converting that if it is to be.
  void write_snapshot(const std::string& path, bool is_converted_afterwards = false);

  /// Stops the sources, writes what is left and marks the trace complete.
  void finish();
  /// Lets go of the sources, and leaves the trace as it is.
  void abandon();
  /// After finish(): lets another weft replace the trace, though this one goes on running.
  void unlock_trace() const { folder_.unlock(); }

  const RecordingPlan& plan() const { return plan_; }
  const std::string& path() const { return folder_.path(); }
  const ctf_writer::TraceWriter& written_trace() const { return trace_; }
  Totals totals() const;
  Totals totals_of(const ChannelSettings& channel) const;
  /// Empty without --keep-slower-than.
  std::optional<SpanTotals> span_totals() const;
  /// Why there are no events: a sentence from each source.
  std::vector<std::string> explain_silence() const;
  /// What to do about the events that did not fit the buffers; empty if all did.
  std::string explain_losses() const;
  /// How much of the disk it leaves free.
  uint64_t reserve_bytes() const { return disk_.reserve_bytes(); }

 private:
  ctf_writer::TraceWriter& trace() override { return trace_; }
  FrameLog& frame_log() override { return frame_log_; }
  ctf_writer::EventSink& open_sink(const std::string& kind, const ChannelSettings& channel) override;
  bool drops_events(const std::string& kind) const override;
  bool may_hold_events(const std::string& kind, uint32_t pid, uint64_t end_ns) const override;
  void warn(const std::string& text) override;
  void add_to(Totals& totals, const ctf_writer::EventSink& sink) const;
  void close_sources();
  /// The sink for what the recorder itself has to say.
  ctf_writer::EventSink& own_sink();
  void mark_resumption();
  void note_full_disk(const std::string& consequence);
  void check_room_for_snapshot(const TraceFolder& folder, bool is_converted_afterwards) const;
  void fit_memory_to_disk();

  std::function<void(const std::string&)> on_warning_;
  std::set<std::string> warnings_;
  const RecordingOptions options_;
  RecordingPlan plan_;
  TraceFolder folder_;
  ctf_writer::TraceWriter trace_;
  FrameLog frame_log_{*this};
  ctf_writer::DiskGuard& disk_;
  ctf_writer::SinkGroup sinks_;
  std::unique_ptr<TailSampler> tail_sampler_;
  std::multimap<std::string, const ctf_writer::EventSink*> sinks_by_channel_, sinks_by_kind_;
  std::vector<std::unique_ptr<Source>> sources_;
  ctf_writer::EventSink* own_sink_ = nullptr;
  std::optional<ctf_writer::EventId> resume_id_, crash_id_;
  uint64_t paused_since_ns_ = 0;
  uint64_t drained_until_ns_ = 0;
  uint64_t next_flush_ns_ = 0;
  bool has_noted_full_disk_ = false;
};

}  // namespace weft::capture
