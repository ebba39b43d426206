#pragma once

#include <span>
#include <vector>

#include "capture/perf/event.hpp"

namespace weft::capture {

/// One CPU's buffer of perf records. It belongs to an idle event on the recorder itself, so it exists before
/// the program does and outlasts each of its threads.
class PerfRing {
 public:
  /// When descriptor() becomes readable.
  enum class Waking : uint8_t { at_once, when_partly_full };

  /// A ring for each CPU that is present, of `wanted_bytes` or as near as the limit on locked memory allows,
  /// but never less than `least_bytes`. Throws Error.
  static std::vector<PerfRing> open_all(uint64_t wanted_bytes, uint64_t least_bytes, Waking waking);

  PerfRing(PerfRing&& other) noexcept;
  ~PerfRing();

  uint32_t cpu() const { return cpu_; }
  int descriptor() const { return owner_.get(); }
  /// Redirects an event's records into this ring. The event must be on the same CPU. Throws Error.
  void add_event(const Descriptor& event) const;

  /// Looks for new records.
  void refresh();
  /// Returns the space of the popped records to the kernel.
  void release();
  /// The oldest record that refresh() saw, with its header; empty if there is none. Valid until pop().
  std::span<const std::byte> front();
  void pop() { tail_ += std::exchange(front_, {}).size(); }

  /// The kernel writes PERF_RECORD_LOST only ahead of the next record that fits. If the ring has ever been
  /// nearly full, this causes a harmless record, so that a pending loss is reported.
  void flush_lost_record() const;

 private:
  PerfRing(uint32_t cpu, Descriptor owner, void* memory, uint64_t size);

  uint32_t cpu_;
  Descriptor owner_;
  perf_event_mmap_page* control_;
  uint64_t size_;
  uint64_t head_ = 0;
  uint64_t tail_ = 0;
  bool has_been_nearly_full_ = false;
  std::span<const std::byte> front_;
  std::vector<std::byte> unwrapped_;
};

}  // namespace weft::capture
