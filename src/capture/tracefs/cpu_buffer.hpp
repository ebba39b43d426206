#pragma once

#include <deque>

#include "capture/kernel_clock.hpp"
#include "capture/tracefs/instance.hpp"

namespace weft::capture {

/// Reads one CPU's records from an instance, and finds where events were dropped.
///
/// The kernel only counts what it drops. But it drops only while the ring is full, the ring stays full until
/// we read, and the next event then opens a new page. So drops that show in the counters just after a read
/// lie at a boundary between pages that spans the time of that read.
class CpuBuffer {
 public:
  struct Gap {
    uint64_t begin_ns;
    uint64_t end_ns;
    uint64_t count;
  };

  CpuBuffer(const Instance& instance, uint32_t cpu);

  uint32_t cpu() const { return cpu_; }
  /// Readable when the ring is a quarter full. It is -1 while there is no ring, for which poll would never
  /// wait.
  int descriptor() const { return has_ring_ ? pipe_.get() : -1; }

  /// Calls `visit(time_ns, record)` for the records before `horizon_ns`. Returns false if it stopped early,
  /// after `max_pages`.
  template <class Visitor>
  bool read(uint64_t horizon_ns, size_t max_pages, Visitor&& visit) {
    for (size_t pages = 0;; ++pages) {
      for (; has_record_; has_record_ = walker_.next()) {
        if (walker_.time() >= horizon_ns) break;
        latest_ns_ = walker_.time();
        visit(latest_ns_, walker_.record());
      }
      const bool is_cut_short = !has_record_ && pages == max_pages;
      if (has_record_ || is_cut_short || !read_page()) {
        read_until_ns_ = is_cut_short ? latest_ns_ : horizon_ns;
        return !is_cut_short;
      }
    }
  }

  /// The records before this time have been visited.
  uint64_t read_until_ns() const { return read_until_ns_; }

  /// Counts the last drops, once the instance is off and the ring is empty.
  void finish();
  /// The gaps that have been placed since the last call.
  std::vector<Gap> take_gaps() { return std::exchange(placed_, {}); }

 private:
  /// Drops that were counted between two times, in a part of the ring that is still to be read.
  struct DropWindow {
    uint64_t from_ns;
    uint64_t until_ns;
    Gap gap;
    bool has_boundary = false;
  };

  bool read_page();
  void check_counters(uint64_t from_ns);
  void pass_boundary(uint64_t next_record_ns);

  uint32_t cpu_;
  ftrace::PageLayout layout_;
  uint64_t capacity_bytes_;
  Descriptor pipe_;
  Descriptor counters_;
  std::vector<std::byte> page_;
  ftrace::PageWalker walker_;
  bool has_ring_ = true;
  bool has_record_ = false;
  uint64_t latest_ns_ = 0;
  uint64_t read_until_ns_ = 0;
  uint64_t not_full_until_ns_ = 0;  ///< The ring cannot be full before this time.
  uint64_t counted_drops_ = 0;
  std::deque<DropWindow> drop_windows_;
  std::vector<Gap> placed_;
};

/// One for each CPU that the instance has.
std::vector<CpuBuffer> open_cpu_buffers(const Instance& instance);

}  // namespace weft::capture
