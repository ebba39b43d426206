#pragma once

#include "capture/ring/ring_clock.hpp"
#include "capture/ring/router.hpp"
#include "capture/ring/slot_bytes.hpp"

namespace weft::capture {

/// What the readers on one thread share.
struct RecordBuffers {
  std::string stack;
  std::string record;
  std::string scratch;
};

/// Moves one writer's records into the trace. Every value is copied out of the ring before it is checked.
class SlotReader {
 public:
  /// A stream that a sink has lent to this writer.
  struct Loan {
    ctf_writer::EventSink* sink;
    ctf_writer::StreamWriter* stream;
    uint64_t max_bytes;
    uint64_t written_bytes = 0;
    std::vector<ctf_writer::Loss> losses;  ///< For the sink, once it has the stream back.
  };

  SlotReader(const SharedRing& ring, uint32_t slot_index, const RingClock& clock, const Router::Table& table,
             const ctf_writer::Origin& origin)
      : bytes_(ring, slot_index), clock_(clock), table_(table), origin_(origin) {}

  /// Checks what has been published. True if there is a record within the drain window.
  bool refresh();
  uint32_t waiting_bytes() const { return bytes_.available(); }
  uint64_t next_ns() const { return next_ns_; }

  /// Writes the next record, and some of those after it that are no later than `limit_ns` or follow within
  /// `dense_ns` of each other. True if another record within the drain window remains.
  bool write_some(Router& router, RecordBuffers& buffers, uint64_t limit_ns, uint64_t dense_ns);

  /// The sink of the next record, if that goes to it alone and as it is. Otherwise null.
  ctf_writer::EventSink* direct_sink() const;
  /// Writes such records to the loan's stream, up to `limit_ns`. Other readers may do the same meanwhile, on
  /// other threads. It returns as write_some does.
  bool write_alone(Loan& loan, RecordBuffers& buffers, uint64_t limit_ns);

  /// Whether everything published has been written, or given up.
  bool is_drained() const { return is_broken_ || (!has_header_ && bytes_.available() == 0); }
  /// Whether it has found corrupt bytes since the last call.
  bool take_damage() { return std::exchange(has_met_damage_, false); }

  const ctf_writer::Origin& origin() const { return origin_; }
  uint64_t latest_ns() const { return latest_ns_; }
  void free_last_chunk() { bytes_.free_last_chunk(); }

 private:
  struct RunLimits {
    const char* end;  ///< No record's fields may reach beyond it.
    uint64_t time_ns, dense_ns;
  };

  bool prepare_next();
  void change_stream();
  bool copy_run(const Loan* loan, uint64_t limit_ns, uint64_t dense_ns);
  template <bool takes_strings>
  void copy_records(ctf_writer::Room& shared_room, size_t size, RunLimits limits);
  bool take_record(RecordBuffers& buffers, const auto& deliver);
  /// Copies `known_size` bytes to `buffer`, or as many as the next word says.
  std::optional<std::string_view> read_part(std::string& buffer, std::optional<uint32_t> known_size);
  bool skip_damage();

  SlotBytes bytes_;
  const RingClock& clock_;
  const Router::Table& table_;
  ctf_writer::Origin origin_;
  ClockSegment segment_;
  // The next record's header, once it has been taken from the ring.
  bool has_header_ = false;
  uint32_t tag_ = 0;
  uint64_t reading_ = 0;
  uint64_t next_ns_ = 0;
  uint64_t latest_ns_ = 0;
  bool has_strings_ = false;
  bool has_met_damage_ = false;
  bool is_broken_ = false;
};

}  // namespace weft::capture
