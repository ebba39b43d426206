#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string_view>

namespace weft::capture {

/// Recognises an event that another channel has recorded too. The kernel stamps each channel's copy with a
/// time of its own, and the channels and their CPUs are drained in turns, so the copies are neither equal
/// nor in any order.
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

  /// The first copies of events, with their times.
  using Originals = std::multiset<std::pair<Fingerprint, uint64_t>>;

  Originals originals_;
  /// By sink: those of which it has recorded no copy yet.
  std::map<const void*, Originals> awaited_;
};

}  // namespace weft::capture
