#pragma once

#include <string>
#include <vector>

#include "capture/options.hpp"
#include "capture/target.hpp"
#include "formats/ctf_writer/event_sink.hpp"

namespace weft::capture {

constexpr uint64_t mebibyte = 1 << 20;

class FrameLog;

/// What a recording offers its sources.
class Output {
 public:
  virtual ~Output() = default;
  virtual ctf_writer::TraceWriter& trace() = 0;
  virtual FrameLog& frame_log() = 0;
  /// A sink for one kind of source ("user", "kernel") in a channel. The recording owns and flushes it.
  virtual ctf_writer::EventSink& open_sink(const std::string& kind, const ChannelSettings& channel) = 0;
  /// Whether the sinks of one kind give up events by design, as a flight recorder does.
  virtual bool drops_events(const std::string& kind) const = 0;
  /// False if they have given up all the events of a process, which had ended by `end_ns`.
  virtual bool may_hold_events(const std::string& kind, uint32_t pid, uint64_t end_ns) const = 0;
  /// Tells the user of something that makes the trace less than they may expect.
  virtual void warn(const std::string& text) = 0;
};

/// Somewhere that events come from. Its constructor checks its part of the plan and claims what it needs,
/// before the program runs or an earlier trace is touched; its destructor undoes all of that. Failures throw
/// Error. All calls come from the recording's one thread, in the order below.
class Source {
 public:
  virtual ~Source() = default;

  /// "NAME=value" entries for the environment of a program that the recording launches.
  virtual std::vector<std::string> environment() const { return {}; }

  virtual void start(Output& output, const Target& target) = 0;

  /// Descriptors that become readable when drain() should run before its time.
  virtual std::vector<int> wake_descriptors() const { return {}; }

  /// Moves what has been gathered into the sinks, without blocking and in bounded time. Returns how many
  /// nanoseconds may pass before the next call; it comes within 50 ms in any case.
  virtual uint64_t drain() = 0;

  /// The processes that it has seen born into a running target, as of the last drain(). Some may have ended.
  /// They keep the recording going after their ancestors have gone.
  virtual std::vector<uint32_t> followed_processes() const { return {}; }

  /// When the oldest span began that it may yet write, though it has been drained since; UINT64_MAX for none.
  virtual uint64_t undecided_since_ns() const { return UINT64_MAX; }

  /// The sinks discard what happens during a pause, so this is only a chance to save the cost.
  virtual void set_paused(bool) {}

  /// Brings the side files up to date with the events drained so far, for a snapshot.
  virtual void write_side_files() {}

  /// Stops the flow of events. Every source is stopped before any is finished.
  virtual void stop() {}

  /// Drains what is left, and reports the last losses.
  virtual void finish() = 0;

  /// Why this source gave no events, as a sentence; asked only if the whole trace is empty.
  virtual std::string explain_silence() const = 0;
};

}  // namespace weft::capture
