#pragma once

#include <memory>

#include "capture/ring/listener.hpp"
#include "capture/ring/slot_reader.hpp"
#include "capture/ring/spill_reader.hpp"
#include "capture/ring/thread_ids.hpp"

namespace weft::capture {

/// One module's ring, with a reader for each of its writers.
class TracedModule {
 public:
  /// With `spill`, the ring is the one that it fills.
  TracedModule(std::unique_ptr<SharedRing> ring, std::optional<SpillReader> spill, const Handshake& handshake,
               Router::Table table, const DrainWindow& window, Output& output);

  uint32_t pid() const { return pid_; }

  /// Checks whether the program has unmapped the ring. Call it before the drain window advances, so that all
  /// of an ended program's events lie within the window.
  void check_unmapped(uint64_t now_ns);

  /// Finds new writers and tracepoints, and adds to `ready` the writers that have records within the drain
  /// window.
  void begin_round(Router& router, std::vector<SlotReader*>& ready);
  /// Adds new losses to `losses`, and frees the slots that are finished.
  void end_round(std::vector<ctf_writer::Loss>& losses);

  /// Whether the program has not mapped the ring, so that it could count no loss in it.
  bool was_never_mapped() const {
    return !has_warned_of_damage_ && ring_->header().is_unmapped.load(std::memory_order_acquire) != 0;
  }

  bool has_spill_overflowed() const { return spill_ && spill_->has_overflowed(); }

  /// Whether the program has unmapped the ring and nothing is left in it.
  bool is_finished() const { return is_unmapped_by_program_ && is_drained_; }
  /// Whether a writer has waited for the recorder since the last call.
  bool take_writer_is_waiting() const {
    return ring_->header().is_awaited.exchange(0, std::memory_order_relaxed) != 0;
  }
  /// The size to which the program limits its ring, if it cannot spare the address space for more; or 0.
  uint64_t limited_bytes() const {
    return uint64_t{ring_->header().chunk_limit.load(std::memory_order_relaxed)} * wire::chunk_bytes;
  }
  bool is_in_other_pid_namespace() const { return thread_ids_.has_value(); }

 private:
  struct SlotStatus {
    std::unique_ptr<SlotReader> reader;
    bool is_closed = false;
    uint64_t lost = 0;
    uint64_t lost_until_ns = 0;
  };

  void add_reader(uint32_t index);
  void add_definitions(Router& router);
  void collect_losses(uint32_t index, std::vector<ctf_writer::Loss>& losses);
  void free_slot(uint32_t index);
  void warn_once(bool& has_warned, std::string_view text);

  std::unique_ptr<SharedRing> ring_;
  std::optional<SpillReader> spill_;
  Router::Table table_;
  size_t definition_bytes_ = 0;  ///< How many of them `table_` covers.
  const DrainWindow& window_;
  Output& output_;
  RingClock clock_;
  uint32_t pid_;
  uint32_t inner_pid_;
  std::optional<ThreadIds> thread_ids_;
  std::vector<SlotStatus> slots_;
  uint64_t connected_ns_;
  uint64_t next_check_ns_ = 0;
  uint64_t intact_until_ns_;
  bool is_unmapped_by_program_ = false;
  bool is_drained_ = false;
  bool is_damaged_ = false;
  bool has_warned_of_damage_ = false;
  bool has_warned_of_limit_ = false;
  bool has_warned_of_definitions_ = false;
  bool has_warned_of_ids_ = false;
  bool has_warned_of_abandonment_ = false;
};

}  // namespace weft::capture
