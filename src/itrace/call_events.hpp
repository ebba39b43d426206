#pragma once

#include <map>

#include <weft/instructions.hpp>

#include "capture/source.hpp"

namespace weft::itrace {

/// Puts each call on the trace's timeline, as the span itrace:call.
class CallEvents {
 public:
  explicit CallEvents(capture::Output& output);

  void begin(const TracedCall& call);
  void end(const TracedCall& call);

 private:
  void add(ctf_writer::EventId id, const ctf_writer::Origin& origin, int64_t time_ns, std::string fields);

  ctf_writer::EventSink& sink_;
  ctf_writer::EventId begin_id_;
  ctf_writer::EventId end_id_;
  /// The thread of each open call, by call number. It is kept because the thread may exit before the call
  /// ends.
  std::map<uint32_t, ctf_writer::Origin> origins_;
};

}  // namespace weft::itrace
