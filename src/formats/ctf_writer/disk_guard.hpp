#pragma once

// Keeps a recording from filling its disk.
//
//   free space:  0 ───────── floor ───────── reserve ─────────►
//                 exhausted        low               ample
//
// When the space is low, the recording must stop. Its buffers may still be written down to the floor, which
// is half of the reserve. When the space is exhausted, events are counted as lost instead of written.

#include <atomic>
#include <optional>
#include <string>

#include "base/descriptor.hpp"

namespace weft::ctf_writer {

class DiskGuard {
 public:
  struct Rules {
    /// The space to keep free. By default a tenth of the disk, from 8 MiB to 1 GiB, and less if the disk is
    /// nearly full already.
    std::optional<uint64_t> reserve_bytes;
    /// The extra space that converting the finished trace will need, as a multiple of the trace's size.
    uint64_t later_copies = 0;
  };

  /// `folder` must outlive the guard.
  DiskGuard(const Descriptor& folder, Rules rules);
  DiskGuard(const DiskGuard&) = delete;
  ~DiskGuard() { release_all(); }

  /// Computes the reserve again from the present free space, and clears is_low() and is_exhausted().
  void reset();
  /// Measures the free space, which other programs can change too. Once set, is_low() stays set.
  void check();
  /// Call it after each write, with the trace's total size. It measures often enough to notice the floor in
  /// time.
  void count_write(uint64_t written_bytes, uint64_t trace_bytes);

  bool is_low() const { return is_low_; }
  /// Any thread may ask this.
  bool is_exhausted() const { return is_exhausted_; }
  /// Whether less than twice the normal reserve is free, in which case the reserve may have been reduced.
  bool is_tight() const;
  uint64_t reserve_bytes() const { return reserve_bytes_; }
  /// How much more can be written before the space is low.
  uint64_t room_bytes() const { return room_above(reserve_bytes_); }
  /// How much can be written to complete the trace.
  uint64_t last_room_bytes() const {
    return std::max(room_above(reserve_bytes_ / 2), preallocated_bytes_ / 2);
  }

  /// Preallocates a temporary file. If another program fills the disk between two measurements, its space is
  /// used to complete the trace.
  void preallocate();
  /// After a write has failed with ENOSPC, frees some of the preallocated space. Returns false if none was
  /// left.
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
  uint64_t bytes_until_check_ = 0;
  bool is_low_ = false;
  std::atomic<bool> is_exhausted_ = false;
  Descriptor preallocated_;
  uint64_t preallocated_bytes_ = 0;
};

}  // namespace weft::ctf_writer
