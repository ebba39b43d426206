#pragma once

#include "base/byte_buffer.hpp"
#include "capture/bpf/go_records.h"
#include "capture/bpf/programs.hpp"
#include "capture/python/await_log.hpp"
#include "capture/requests/request_tracker.hpp"

namespace weft::capture {

/// Gives the programs' records of sockets to a RequestTracker. Those of one connection can be in the rings of
/// several CPUs, so they are held for a moment and sorted. Their payloads go no further than its parsers.
class SocketReader {
 public:
  /// Learns what the followed processes listen on.
  SocketReader(const BpfPrograms& programs, ctf_writer::EventSink& sink, AwaitLog awaits);

  static bool takes(const record_header& header) {
    return header.kind >= RECORD_RECEIVE && header.kind <= RECORD_ENDPOINTS;
  }
  void add(std::span<const std::byte> record);
  /// Takes a RECORD_GOROUTINE_WAKE.
  void add_wake(const goroutine_record& wake);
  /// A process is Go's, and the programs have known that only from this time on. The goroutines of its
  /// earlier calls are unknown, and its threads would explain them wrongly.
  void see_late_go(uint32_t pid, uint64_t since_ns) { late_go_[pid] = since_ns; }

  /// Comes before the rings are read. It looks for requests whose end was not reported, if some have been
  /// silent for long or, with `is_urgent`, at all.
  void check_sockets(uint64_t now_ns, bool is_urgent = false);
  /// Comes after they have been read, which began at `read_ns`.
  void advance(uint64_t read_ns, bool has_emptied_rings);
  /// As AwaitLog::look().
  uint64_t look_at_tasks();
  /// Records have been lost, up to that time.
  void see_loss(uint64_t until_ns) { lost_until_ns_ = until_ns; }
  /// For a snapshot, a pause and the end. The rings must have been emptied.
  void settle();
  /// After a pause.
  void forget_requests() { tracker_.cut_all(); }

  /// On the kernel's clock.
  uint64_t undecided_since_ns() const { return tracker_.undecided_since_ns(); }

 private:
  struct Held {
    uint64_t time_ns;
    uint32_t offset, size;
  };

  std::unordered_set<uint64_t> list_sockets() const;
  void pass_on_before(uint64_t time_ns);
  void pass_on(const socket_record& record, std::string_view rest);
  Endpoints endpoints_of(const endpoints& given, bool is_server) const;

  const BpfPrograms& programs_;
  RequestTracker tracker_;
  AwaitLog awaits_;
  std::vector<Held> held_, spare_held_;
  ByteBuffer bytes_, spare_bytes_;
  std::unordered_map<uint32_t, uint64_t> late_go_;  ///< By pid, until those calls have been passed on.
  uint64_t salt_;                                   ///< Keeps the kernel's addresses out of the trace.
  uint64_t skipped_run_count_ = 0;
  uint64_t lost_until_ns_ = 0;
  uint64_t checked_ns_ = 0, listed_ns_ = 0;  ///< When the last check began, and ended.
  /// Of that check, until the records up to its end have been passed on.
  std::optional<std::unordered_set<uint64_t>> live_sockets_;
};

}  // namespace weft::capture
