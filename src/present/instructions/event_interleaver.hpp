#pragma once

#include <deque>
#include <map>

#include "present/events/printer.hpp"
#include "replay/cursor.hpp"

namespace weft::present {

using PrinterFactory = std::function<std::unique_ptr<Printer>(Output&)>;

/// Puts a trace's events among its instructions. The clock is read at every system call and tracepoint, and
/// an event goes after the last reading before it.
class EventInterleaver {
 public:
  /// With `is_whole`, the events before, between and after the calls are printed too.
  EventInterleaver(Reader& reader, replay::Log& log, Output& output, const PrinterFactory& make_printer,
                   bool is_whole);

  /// Prints the events that come before a mark. Call it for every mark.
  void put_events_at(const InstructionMark& mark);
  void put_rest() { put_before(INT64_MAX); }

 private:
  void put_before(int64_t time_ns);
  /// The call that was under way in the event's thread, or 0.
  uint32_t call_of(const Event& event) const;

  Reader& reader_;
  replay::Log& log_;
  Output& output_;
  Output scratch_;
  std::unique_ptr<Printer> printer_;
  bool is_whole_;
  bool has_started_ = false;
  const Event* next_ = nullptr;
  uint32_t call_ = 0;
  std::optional<replay::Cursor> lookahead_;  ///< Runs ahead to the next reading of the clock.
  std::map<std::pair<int64_t, int64_t>, const TracedCall*> calls_;  ///< By thread and end.
  /// Calls are listed one after the other, even if they ran at once. These lines wait for their calls.
  std::map<uint32_t, std::deque<std::pair<int64_t, std::string>>> deferred_;
};

}  // namespace weft::present
