#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string_view>

namespace weft::capture {

/// Recognises an event that another channel has recorded too. The kernel stamps each channel's copy with a
/// time of its own, and the channels are drained in turns, so the copies are neither equal nor next to each
/// other.
class EventCopies {
 public:
  struct Event {
    std::string_view name;
    uint32_t tid;
    std::string_view fields;  ///< Without the context, which differs between channels.
    uint64_t time_ns;
  };

  /// `sink` identifies where the event was recorded.
  bool is_copy(const void* sink, const Event& event);

 private:
  /// A hash of an event's name, thread and fields.
  using Fingerprint = size_t;

  /// The first copy of each event, with its time.
  std::set<std::pair<Fingerprint, uint64_t>> originals_;
  /// The time of the latest original that a sink has recorded, or has recorded a copy of.
  std::map<std::pair<Fingerprint, const void*>, uint64_t> latest_ns_;
};

}  // namespace weft::capture
