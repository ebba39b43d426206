#pragma once

// What the formats share that have no schema and no order: Perfetto's, Chrome's JSON and ftrace's text. Such
// a format parses its whole file when it is opened, and gives each event to an Importer:
//
//   parser ─► Sorter ─► OpenSlices, Catalogue ─► SortedEvents ─► the reader
//
// Slices become the events that weft's own spans have, NAME_begin and NAME_end with a token or a key. So the
// layers above, and every conversion, need to know nothing of these formats.

#include <map>
#include <unordered_set>

#include "formats/imported/sorted_events.hpp"
#include "formats/imported/sorter.hpp"

namespace weft::imported {

/// An event, but for its fields.
struct Draft {
  static constexpr uint32_t kernel_writer = 0, max_cpus = 8192;

  std::string_view name;  ///< "system:name". An end takes its beginning's, if the trace has that.
  int64_t time_ns = 0;
  ThreadNumber thread = 0;
  int32_t cpu = -1;
  Author author = Author::program;
  Purpose purpose = Purpose::instant;
  /// Of a beginning or an end: any number that tells its stack of slices from the others.
  uint64_t track = 0;
  /// Whose buffer it went through. A loss there can hold the end of an open slice.
  uint32_t writer = kernel_writer;
  /// Orders the events of one time, where the order of adding them does not. It is not negative.
  int64_t order = 0;
  /// Of an end: it closes the latest slice of its own name on the track, and not just the latest.
  bool pairs_by_name = false;
};

/// Mixes the parts of a track's identity into a Draft::track.
inline uint64_t track_of(uint64_t number, std::string_view text) {
  return (number * 0x9e3779b97f4a7c15) ^ std::hash<std::string_view>()(text);
}

class Importer {
 public:
  Importer(const std::string& path, std::string format);

  /// "category:name", with the first of a list of categories. The view expires at the next call.
  std::string_view qualify(std::string_view categories, std::string_view name);
  /// What stands for this frame in a stack.
  uint64_t frame(side_files::NamedFrame frame);

  // Both leave `fields` empty, and throw Error if the events grow out of all proportion to the file.
  void add(const Draft& event, Fields& fields);
  /// Adds a slice that has a duration. `begin` has one of the two purposes of a beginning.
  void add_slice(const Draft& begin, int64_t duration_ns, Fields& fields);
  /// `end` has the time, the writer, and the CPU or thread.
  void add_loss(const Draft& end, int64_t begin_ns, std::optional<uint64_t> events);
  /// Leaves out a program's events of this name, earlier ones too, as others say the same.
  void drop_copies(std::string_view name) { catalogue_.mark_as_copy(catalogue_.name(Author::program, name)); }
  /// Says that the kernel's oldest events were overwritten, so that each CPU's start at another time.
  void note_overwriting() { is_overwritten_ = true; }
  /// Says that a buffer filled up and took no more, so that each CPU's events end at another time.
  void note_discarding() { is_discarded_ = true; }

  /// Counts something that is sound, but left out. `what` is a plural, such as "packets of heap profiles".
  void skip(std::string_view what, uint64_t count = 1);
  void warn(std::string message) { trace_->warnings.push_back({info().path, {}, std::move(message)}); }
  /// Reports something that cannot be read. Those with one message are counted together.
  void damage(uint64_t offset, std::string_view message);

  TraceInfo& info() { return trace_->info; }
  /// Throws Error if the file is damaged and has no events.
  std::unique_ptr<model::Trace> finish();

  Threads threads;

 private:
  enum class Entry : uint8_t { event, paired_event, named_end, loss };
  struct Damage {
    uint64_t first_offset, count;
  };

  uint32_t put(Entry entry, const Draft& event, int64_t tie, Fields& fields);
  void sort_into(SortedEvents& events, SortedEvents& program_losses);
  void add_warnings();

  std::unique_ptr<SortedTrace> trace_ = std::make_unique<SortedTrace>();
  Catalogue catalogue_{trace_->event_types};
  Sorter sorter_;
  std::string qualified_;
  std::unordered_set<uint64_t> frames_;
  uint64_t next_serial_ = 1;
  uint64_t allowed_bytes_ = 0;  ///< For the values of the events to come.
  bool is_overwritten_ = false, is_discarded_ = false;
  std::map<std::string, uint64_t, std::less<>> skipped_;
  std::map<std::string, Damage, std::less<>> damage_;
};

}  // namespace weft::imported
