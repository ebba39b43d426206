#pragma once

#include <unordered_map>

#include "convert/perfetto/messages.hpp"
#include "convert/writer.hpp"

namespace weft::convert::perfetto {

/// The output's one sequence of packets, and its interned data.
class Sequence {
 public:
  explicit Sequence(const Job& job);

  /// Calls `fill(message)` for the packet's `field`, which must intern nothing.
  void add_packet(uint32_t field, std::optional<int64_t> time_ns, const auto& fill) {
    {
      Message trace(bytes_);
      Message packet(trace, Trace::packet);
      if (time_ns) packet.add_number(TracePacket::timestamp, timestamp(*time_ns));
      packet.add_numbers({{TracePacket::trusted_packet_sequence_id, 1},
                          {TracePacket::sequence_flags, TracePacket::needs_state}});
      if (interned_.size() != 0) {
        packet.add_text(TracePacket::interned_data, interned_.view());
        interned_.clear();
      }
      Message content(packet, field);
      fill(content);
    }
    if (bytes_.size() >= write_bytes) flush();
  }

  /// For a packet that has no time, and refers to nothing that is interned.
  void add_encoded_packet(uint32_t field, std::string_view content);

  /// `fill` adds what comes after the type and the track.
  void add_event(TrackEvent::Type type, uint64_t track, int64_t time_ns, const auto& fill) {
    add_packet(TracePacket::track_event, time_ns, [&](Message& event) {
      event.add_numbers({{TrackEvent::type, type}, {TrackEvent::track_uuid, track}});
      fill(event);
    });
  }

  /// The id of a text in one of the tables of strings.
  uint64_t intern(InternedData::Table table, std::string_view text);
  /// The id of an interned message. `fields` is its encoding, without the id.
  uint64_t intern_message(InternedData::Table table, std::string_view fields);
  /// Frees a table, to bound memory. A value that is interned again gets a new id, and the old one stays
  /// valid.
  void forget(InternedData::Table table) { ids_[table].clear(); }

  /// Perfetto has no negative times, so if the first time is negative, all are shifted.
  uint64_t timestamp(int64_t time_ns) {
    if (shift_ns_ == uint64_t{0} && time_ns >= 0) [[likely]]
      return time_ns;
    return shifted(time_ns);
  }

  void flush();

 private:
  static constexpr size_t write_bytes = size_t{128} << 10;

  uint64_t shifted(int64_t time_ns);

  const Job& job_;
  ByteBuffer bytes_;
  ByteBuffer interned_;  ///< Goes in the next packet.
  std::map<InternedData::Table, std::unordered_map<std::string, uint64_t>> ids_;
  std::map<InternedData::Table, uint64_t> last_ids_;
  std::optional<uint64_t> shift_ns_;
};

}  // namespace weft::convert::perfetto
