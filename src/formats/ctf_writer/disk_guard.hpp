#pragma once

// Keeps a recording from taking the last of its disk.
//
//   free space:  0 ───────── floor ───────── reserve ─────────►
//                 exhausted        low               ample
//
// Once the space is low the recording must stop, and what its buffers still hold may be written down to the
// floor, which is half of the reserve. Once it is exhausted, events are counted as lost instead of written.

#include <optional>
#include <string>

#include "base/descriptor.hpp"

namespace weft::ctf_writer {

class DiskGuard {
 public:
  struct Rules {
    /// By default a tenth of the disk, from 8 MiB to 1 GiB, and less of a disk that is nearly full already.
    std::optional<uint64_t> reserve_bytes;
    /// How many times its own size the trace needs once it is complete, to be converted.
    uint64_t later_copies = 0;
  };

  /// `folder` must outlive the guard.
  DiskGuard(const Descriptor& folder, Rules rules);
  DiskGuard(const DiskGuard&) = delete;
  ~DiskGuard() { release_all(); }

  /// Starts again from what is free now.
  void reset();
  /// Asks the file system, as other programs write to it too. Space that has been low stays low.
  void look();
  /// After each write, with the trace's size. It looks often enough that the floor is not passed unseen.
  void count_write(uint64_t written_bytes, uint64_t trace_bytes);

  bool is_low() const { return is_low_; }
  bool is_exhausted() const { return is_exhausted_; }
  /// Whether so little is free that the reserve may have been cut, or is near.
  bool is_tight() const;
  uint64_t reserve_bytes() const { return reserve_bytes_; }
  /// How much more can be written before the space is low.
  uint64_t room_bytes() const { return room_above(reserve_bytes_); }
  /// How much can be written to complete the trace.
  uint64_t last_room_bytes() const { return std::max(room_above(reserve_bytes_ / 2), spare_bytes_ / 2); }

  /// Another program can fill a disk between two looks. So some space is claimed beforehand, in a file with
  /// no name, for completing the trace.
  void claim_spare();
  /// After a write has failed for want of space: gives up some of that, and returns false if none was left.
  bool release(uint64_t wanted_bytes);
  void release_all();

  bool is_on_disk_of(const Descriptor& folder) const;

 private:
  struct Space {
    uint64_t total_bytes;
    uint64_t free_bytes;
  };

  std::optional<Space> measure() const;
  uint64_t room_above(uint64_t kept_bytes) const;
  uint64_t room_above(uint64_t kept_bytes, const Space& space) const;

  const Descriptor& folder_;
  Rules rules_;
  uint64_t reserve_bytes_ = 0;
  uint64_t trace_bytes_ = 0;
  uint64_t bytes_until_look_ = 0;
  bool is_low_ = false;
  bool is_exhausted_ = false;
  Descriptor spare_;
  uint64_t spare_bytes_ = 0;
};

}  // namespace weft::ctf_writer
