#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "base/descriptor.hpp"
#include "formats/ctf_writer/disk_guard.hpp"
#include "formats/ctf_writer/layout.hpp"

namespace weft::ctf_writer {

/// A trace folder that is being written: its metadata and side files. Failures throw Error.
class TraceWriter {
 public:
  /// `path` must be an empty folder. What is made in it gets the folder's owner, and is private to them.
  explicit TraceWriter(const std::string& path);
  /// The same for a folder that is open already, and may be moved. `path` is for messages.
  TraceWriter(const Descriptor& folder, std::string path);
  /// For a caller that writes the metadata itself, with add_metadata().
  TraceWriter(const Descriptor& folder, std::string path, std::string_view preamble);

  /// Starts as a copy of the files that `original` has written so far. Nothing can be declared in it.
  TraceWriter(const Descriptor& folder, std::string path, const TraceWriter& original);

  /// Starts watching the disk's free space.
  DiskGuard& guard_disk(const DiskGuard::Rules& rules) { return disk_.emplace(folder_, rules); }
  /// Whether events must be counted as lost instead of written.
  bool is_out_of_room() const { return disk_ && disk_->is_exhausted(); }
  /// Whether there is space for a large file that is optional.
  bool has_room_for(uint64_t size_bytes) const { return !disk_ || disk_->last_room_bytes() >= size_bytes; }
  /// Whether that much can be written before the recording must stop.
  bool has_ample_room_for(uint64_t size_bytes) const {
    return !disk_ || (!disk_->is_low() && disk_->room_bytes() >= size_bytes);
  }

  /// Appends the event to the metadata. Equal layouts share an id.
  EventId declare(const EventLayout& layout);
  void add_metadata(std::string_view text) { append(metadata_, text); }
  /// By id.
  const std::deque<EventLayout>& layouts() const { return layouts_; }

  /// Writes or replaces `weft/NAME`, making the folders on the way.
  void write_side_file(const std::string& name, std::string_view bytes);
  /// Creates a file for append(). `name` is relative to the trace's folder.
  Descriptor create_file(const std::string& name);
  /// Several threads may call this at once, for different files.
  void append(const Descriptor& file, std::string_view bytes);

  void remove_file(const std::string& name);

  /// Tells those who follow the trace that the events before that time are in its files.
  void mark_written_until(uint64_t time_ns);
  void mark_complete() { write_side_file("complete", {}); }

  const std::string& path() const { return path_; }
  uint64_t size_bytes() const { return size_bytes_; }

  /// How much a stream gathers before it writes, which size_bytes() does not count.
  size_t bytes_per_write() const { return bytes_per_write_; }
  void limit_writes_to(size_t bytes) { bytes_per_write_ = std::min(bytes_per_write_, bytes); }

 private:
  [[noreturn]] void fail(int code) const;
  /// Retries a system call that fails with ENOSPC, for as long as the guard can free space.
  ssize_t retry_when_full(uint64_t size_bytes, const auto& call);
  void give_to_owner(const std::string& name) const;
  void copy_files(const Descriptor& from, const std::string& prefix);

  std::string path_;
  Descriptor folder_;
  std::optional<DiskGuard> disk_;
  Descriptor metadata_;
  Descriptor written_until_;
  std::deque<EventLayout> layouts_;
  std::map<std::string, EventId> ids_by_declaration_;
  uint64_t size_bytes_ = 0;
  std::mutex appending_;  ///< For `disk_` and `size_bytes_`.
  /// Enough for the page cache to take most of a write in large pieces, though it starts in the middle of a
  /// page.
  size_t bytes_per_write_ = size_t{440} * 1024;
};

}  // namespace weft::ctf_writer
