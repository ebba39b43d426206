#pragma once

// What a trace format implements. The reader merges the streams, and does all filtering that needs more than
// an event's type. A format also says what its events mean: see meaning.hpp.

#include <deque>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <weft/event.hpp>

#include "model/batch.hpp"
#include "model/code_source.hpp"
#include "model/coverage.hpp"

namespace weft::detail {

/// Formats the messages of one event type. It is called on one thread at a time.
class MessagePrinter {
 public:
  virtual ~MessagePrinter() = default;
  /// Appends the message with no final newline. The caller escapes it.
  virtual void print(const Event& event, std::string& text) const = 0;
  /// The kernel's function at an address, or empty. It lives as long as the printer.
  virtual std::string_view function_at(uint64_t /*address*/) const { return {}; }
};

}  // namespace weft::detail

namespace weft::model {

using detail::MessagePrinter;
using detail::Place;

class Trace;

/// What the reader wants of a stream. Times are the trace's own, without TraceInfo::offset_ns.
struct Request {
  /// The stream may leave out, and should not read, records outside these times. Extra ones are harmless.
  /// A loss that overlaps them should be kept.
  int64_t begin_ns = INT64_MIN;
  int64_t end_ns = INT64_MAX;
  /// Batches then come latest first. The records within each stay in the order stored.
  bool reverse = false;
  /// By EventType::index. The stream should leave out records of the types that have 0. Losses always come.
  /// The view lasts until the next start().
  std::span<const uint8_t> wanted;
  /// Whether the files are still growing. The stream then stops exactly at `end_ns`, and does not report a
  /// truncated file as damaged.
  bool is_live = false;
};

/// Records that are stored in time order, such as one CPU's.
class Stream {
 public:
  explicit Stream(const Trace& owner) : trace(owner) {}
  virtual ~Stream() = default;

  /// Called before the first read(), and again for each seek.
  virtual void start(const Request& request) = 0;
  /// Fills an empty batch, possibly with nothing; returns false once there is no more, and even then the
  /// batch is used. Records may point into the batch's arena or into the stream's own buffers, and must stay
  /// valid until the next read() or start(). Damage is a warning in the batch, never an exception.
  virtual bool read(Batch& batch) = 0;
  /// In a live trace: lets read() go on from where it stopped, now that the trace has been refreshed.
  virtual void resume(const Request& /*request*/) {}

  const Trace& trace;
  std::string path;      ///< The file, for warnings.
  std::string instance;  ///< See Event::instance.
  int32_t cpu = -1;      ///< If every record is known to be of this CPU, the reader can skip the stream.
  /// The reader also skips it if none of these types is wanted. Empty if it may hold any type, or losses.
  std::vector<const EventType*> types;

  std::string source;             ///< Becomes Loss::source.
  bool may_lose_switches = true;  ///< Becomes Loss::may_hold_switches.
  bool holds_only_losses = false;
};

class Trace {
 public:
  virtual ~Trace() = default;

  // For events that have no field with their thread's name or process.
  virtual std::string_view thread_name(int64_t /*tid*/, int64_t /*time_ns*/) const { return {}; }
  virtual std::optional<int64_t> process_of(int64_t /*tid*/, int64_t /*time_ns*/) const { return {}; }

  virtual std::string_view kernel_symbol(uint64_t /*address*/) const { return {}; }
  /// Null if the trace knows nothing about the code in its stacks. The trace must outlive the result.
  virtual std::unique_ptr<CodeSource> open_code() const { return nullptr; }

  /// For a trace that is being written: adds the event types, streams and warnings that are new, and returns
  /// the time before which it is whole. Empty once nothing more will come.
  virtual std::optional<int64_t> refresh() { return {}; }

  TraceInfo info;
  /// The reader sets each one's `index` and `trace` before it starts any stream.
  std::deque<EventType> event_types;
  /// Of two records with one time, that of the earlier stream comes first.
  std::vector<std::unique_ptr<Stream>> streams;
  /// What was found wrong while opening.
  std::vector<Warning> warnings;
  SwitchCoverage coverage;
  /// Whether several streams may read() at once, on different threads.
  bool has_independent_streams = false;
  /// The size of its streams' files when it was opened. 0 if opening it takes a pass over them.
  uint64_t stored_bytes = 0;
  /// Whether each thread has one name and one process, from the trace's start to its end.
  bool has_fixed_threads = false;
  /// Whether Record::data is a record of ftrace's ring buffer, and each loss a mark in one of its pages.
  bool has_ftrace_pages = false;
};

}  // namespace weft::model
