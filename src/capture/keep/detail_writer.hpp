#pragma once

// Writes the held events that are to be kept, and marks in the trace how much is kept from when.
//
// It writes both events of a span or neither, so no reader can take one span's end for another's, whatever is
// omitted between them.

#include <map>
#include <set>
#include <unordered_set>

#include "capture/keep/allowance.hpp"
#include "capture/keep/last_events.hpp"
#include "model/detail.hpp"

namespace weft::capture {

using model::Detail;

class DetailWriter {
 public:
  /// The number of an event that is part of no whole span. Any other event of a span has its Span::number.
  static constexpr uint64_t no_span = UINT64_MAX;

  /// Why a span's events are wanted.
  enum class Reason : uint8_t {
    slow,
    open,     ///< It may yet turn out to be worth its detail.
    typical,  ///< A slow one is compared with it, by the samples in it.
    nearby,
  };

  /// `marks` is a sink of its own.
  DetailWriter(ctf_writer::EventSink& marks, uint64_t threshold_ns, uint64_t hourly_bytes);

  /// For a span whose beginning is still held. False if there is no room for more of that reason.
  bool want(uint64_t span_number, Reason reason, uint64_t now_ns);

  /// Starts a step of time, whose events come next. `slow_tids` are the threads of the slow spans in it.
  void begin_step(uint64_t time_ns, Detail detail, std::set<int64_t> slow_tids);
  /// Returns how many bytes were written for it.
  uint64_t end_step(uint64_t time_ns);
  /// Brings the trace's count of omitted events up to date.
  void mark(uint64_t time_ns);

  /// Whether any event of a process with this id has been written.
  bool has_written_process(uint32_t pid) const { return written_pids_.contains(pid); }

  // For EventMerger.
  static bool admits(const HoldingSink&, HeldRun&) { return true; }
  bool skips(const HoldingSink& source, const HeldRun& run, uint32_t event_count);
  void see(const HeldEvent& event);
  static void finish(HeldRun& run) { run.is_done = true; }

 private:
  void see_span(const HeldEvent& event);
  void see_state(const HeldEvent& event);
  std::optional<Reason> reason_to_write(const HeldEvent& begin, uint64_t number);
  /// Whether a thread's events are kept. If so, it counts this one against the thread.
  bool keeps(int64_t tid, const HeldEvent& event);
  size_t write(const HeldEvent& event);
  void write_last_events();
  void omit_busy_threads(uint64_t time_ns);

  ctf_writer::EventSink& marks_;
  ctf_writer::EventId detail_id_, omit_thread_id_;
  uint64_t threshold_ns_;
  uint64_t max_quiet_bytes_;

  Detail detail_ = Detail::none;
  std::set<int64_t> slow_tids_;
  uint64_t step_bytes_ = 0;
  /// While only quiet threads are kept: what each has cost since that began, and those that are omitted.
  IdMap<uint64_t> bytes_by_tid_;
  uint64_t quiet_since_ns_ = 0;
  std::set<int64_t> busy_tids_;
  uint64_t busy_bytes_ = 0;  ///< What those wrote before.

  /// By number: the spans whose beginning is still to be written, and those whose end is.
  std::map<uint64_t, Reason> wanted_spans_, begun_spans_;
  /// Samples are kept during the fast spans that are, or those would seem to have had none.
  uint64_t fast_span_count_ = 0;
  uint64_t samples_until_ns_ = 0;

  Allowance open_bytes_, typical_bytes_, exec_bytes_;
  Allowance nearby_spans_, inner_spans_;
  LastEvents last_events_;
  std::unordered_set<uint32_t> written_pids_;

  uint64_t omitted_count_ = 0;
  uint64_t marked_count_ = 0;
  uint64_t marked_ns_ = 0;
};

}  // namespace weft::capture
