#pragma once

#include <memory>

#include "capture/ring/listener.hpp"
#include "capture/ring/slot_reader.hpp"
#include "capture/ring/thread_ids.hpp"

namespace weft::capture {

/// One ring, and the comings and goings of its writers.
class TracedModule {
 public:
  TracedModule(std::unique_ptr<SharedRing> ring, const Arrival& arrival, const Router::Table& table,
               const Horizon& horizon, Output& output);

  uint32_t pid() const { return pid_; }

  /// Comes before the horizon is advanced, so that all that a departed program wrote lies within it.
  void check_departure(uint64_t now_ns);

  /// Notices new writers, and adds to `ready` those that have records within the horizon.
  void begin_round(std::vector<SlotReader*>& ready);
  /// Adds new losses to `losses`, and frees the slots that are finished.
  void end_round(std::vector<ctf_writer::Loss>& losses);

  /// For when nothing more will be read from the ring.
  void finish();

  /// Whether the program has let go of the ring and nothing is left in it.
  bool is_finished() const { return has_departed_ && is_drained_; }
  /// Whether a writer has waited for the recorder since the last call.
  bool take_awaited() const { return ring_->header().is_awaited.exchange(0, std::memory_order_relaxed) != 0; }
  /// The size that the program holds its ring to, if it cannot spare the address space for more; or 0.
  uint64_t limited_bytes() const {
    return uint64_t{ring_->header().chunk_limit.load(std::memory_order_relaxed)} * wire::chunk_bytes;
  }
  bool is_in_other_pid_namespace() const { return thread_ids_.has_value(); }

 private:
  struct Seen {
    std::unique_ptr<SlotReader> reader;
    bool is_closed = false;
    uint64_t lost = 0;
    uint64_t lost_until_ns = 0;
  };

  void admit_writer(uint32_t index);
  void collect_losses(uint32_t index, std::vector<ctf_writer::Loss>& losses);
  void free_slot(uint32_t index);
  void warn_once(bool& has_warned, std::string_view text);

  std::unique_ptr<SharedRing> ring_;
  const Router::Table& table_;
  const Horizon& horizon_;
  Output& output_;
  RingClock clock_;
  uint32_t pid_;
  uint32_t inner_pid_;
  std::optional<ThreadIds> thread_ids_;
  std::vector<Seen> slots_;
  uint64_t arrival_ns_;
  uint64_t next_check_ns_ = 0;
  uint64_t sound_until_ns_;
  bool has_departed_ = false;
  bool is_drained_ = false;
  bool is_damaged_ = false;
  bool has_warned_of_damage_ = false;
  bool has_warned_of_limit_ = false;
  bool has_warned_of_ids_ = false;
  bool has_warned_of_abandonment_ = false;
};

}  // namespace weft::capture
