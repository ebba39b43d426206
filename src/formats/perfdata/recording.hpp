#pragma once

// All that is known of a perf.data once it has been read through. Its records are not in order of time, as
// perf empties one CPU's buffer after another. So they are indexed in chunks, each nearly in order, and a
// stream merges those chunks that overlap in time. That needs no more memory for a longer recording.

#include <deque>
#include <mutex>

#include "formats/perfdata/description.hpp"
#include "formats/perfdata/processes.hpp"

namespace weft::perfdata {

/// Whole records that lie side by side.
struct Chunk {
  uint32_t file = 0;  ///< In Recording::files.
  uint32_t size = 0;
  uint64_t offset = 0;
  int64_t first_ns = INT64_MAX, last_ns = INT64_MIN;  ///< The earliest and the latest of its events.
  /// The totals that its samples' counters had before it.
  std::vector<Counter> counters;

  /// As Record::position.
  uint64_t position() const { return uint64_t{file} << 48 | offset; }
};

/// What the records have shown of one attribute's event.
struct EventUse {
  bool has_samples = false;
  /// For each counter that is read with a sample, its attribute. The event's own has been moved to the front.
  std::vector<size_t> counters;
  size_t own_counter = 0;  ///< Its place in a sample. perf samples the second of a group whose leader cannot.
};

struct Recording {
  /// Throws Error if nothing can be read. Some commands open a trace several times, so the result is shared
  /// for as long as it is in use and the file stays the same. Any thread may read it.
  static std::shared_ptr<const Recording> open(const std::string& path);

  explicit Recording(File file) : description(files.emplace_back(std::move(file)), warnings) {}

  /// Where the file is: empty, or with a slash at its end.
  std::string folder() const { return files[0].path().substr(0, files[0].path().rfind('/') + 1); }

  /// Where the user has said that programs are. Unwinding needs them, as well as naming.
  std::vector<std::string> symbol_folders() const;
  void add_symbol_folders(const std::vector<std::string>& folders) const;

  /// The file itself, then any other threads' files and what has been decompressed.
  std::deque<File> files;
  std::vector<Warning> warnings;
  Description description;
  Processes processes;
  std::vector<Chunk> chunks;
  std::vector<Loss> losses;    ///< By their end.
  std::vector<EventUse> uses;  ///< By attribute.
  bool has_times = false;
  bool has_switches = false;
  bool has_kernel_addresses = false;
  /// Outside these times, some CPU's records are missing.
  int64_t whole_from_ns = INT64_MIN, whole_until_ns = INT64_MAX;
  std::string skipped;  ///< The kinds of record that were not read, with their counts.

 private:
  mutable std::mutex folders_mutex_;
  mutable std::vector<std::string> symbol_folders_;
};

}  // namespace weft::perfdata
