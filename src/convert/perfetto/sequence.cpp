#include "convert/perfetto/sequence.hpp"

#include <fmt/core.h>

namespace weft::convert::perfetto {

Sequence::Sequence(const Job& job) : job_(job) {
  Message trace(bytes_);
  Message packet(trace, Trace::packet);
  packet.add_number(TracePacket::trusted_packet_sequence_id, 1);
  packet.add_number(TracePacket::sequence_flags, TracePacket::state_cleared);
}

void Sequence::add_encoded_packet(uint32_t field, std::string_view content) {
  {
    Message trace(bytes_);
    Message packet(trace, Trace::packet);
    packet.add_number(TracePacket::trusted_packet_sequence_id, 1);
    packet.add_text(field, content);
  }
  if (bytes_.size() >= write_bytes) flush();
}

uint64_t Sequence::intern(InternedData::Table table, std::string_view text) {
  ByteBuffer fields;
  Message(fields).add_text(InternedString::str, text);
  return intern_message(table, fields.view());
}

uint64_t Sequence::intern_message(InternedData::Table table, std::string_view fields) {
  const auto [place, is_new] = ids_[table].try_emplace(std::string(fields));
  if (!is_new) return place->second;
  ByteBuffer entry;
  Message(entry).add_number(InternedString::iid, place->second = ++last_ids_[table]);
  entry.append(fields);
  Message(interned_).add_text(table, entry.view());
  return place->second;
}

uint64_t Sequence::shifted(int64_t time_ns) {
  if (!shift_ns_) {
    shift_ns_ = time_ns < 0 ? -static_cast<uint64_t>(time_ns) : 0;
    if (time_ns < 0)
      ++job_.omissions.count(
          "clock", fmt::format("Perfetto has no negative times, so all are {} ns later", *shift_ns_));
  }
  const uint64_t sum = static_cast<uint64_t>(time_ns) + *shift_ns_;
  if (sum <= INT64_MAX) return sum;
  ++job_.omissions.count("time", "moved to 0, as Perfetto has no negative times");
  return 0;
}

void Sequence::flush() {
  job_.write(bytes_.view());
  bytes_.clear();
}

}  // namespace weft::convert::perfetto
