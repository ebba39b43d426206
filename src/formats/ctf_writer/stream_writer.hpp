#pragma once

#include <memory>
#include <optional>

#include "base/bytes.hpp"
#include "base/write_behind.hpp"
#include "formats/ctf_writer/packet_memory.hpp"
#include "formats/ctf_writer/trace_writer.hpp"

namespace weft::ctf_writer {

constexpr size_t event_header_bytes = sizeof(EventId) + sizeof(uint32_t);

/// Writers may write this far past the room that they asked for, so that they can copy whole words.
constexpr size_t slack_bytes = 64;

/// Room in an open packet, for a caller that writes many events in a row.
struct Room {
  std::byte* position;
  std::byte* end;
  uint64_t latest_ns;    ///< The time of the last event written.
  uint64_t event_count;  ///< In the whole stream.

  /// Writes an event's header and returns where its `size` bytes go. The event must fit, and come less
  /// than 2^32 ns after the one before.
  std::byte* add_event(uint64_t time_ns, EventId id, size_t size) {
    std::byte* const fields = store(store(position, id), static_cast<uint32_t>(time_ns));
    position = fields + size;
    latest_ns = time_ns;
    ++event_count;
    return fields;
  }
};

/// Which fields the packets of a stream have. The default is the recorder's only stream class.
struct PacketShape {
  std::optional<uint8_t> stream_class;
  bool has_time = true;
  bool has_sequence_number = false;
  bool has_cpu = true;
  bool has_pid = true;
  bool has_tid = true;
  bool has_thread_name = true;

  bool operator==(const PacketShape&) const = default;
};

/// One stream: packets in time order.
class StreamWriter {
 public:
  /// With `memory` the packets go there, and no file is made.
  StreamWriter(TraceWriter& trace, std::string name, PacketMemory* memory = nullptr, PacketShape shape = {});

  /// Sends later writes through `writer`. A failed write may then leave half a packet in the file.
  void write_through(WriteBehind& writer) { write_behind_ = &writer; }

  const std::string& name() const { return name_; }
  /// No event or loss earlier than this can be added.
  uint64_t latest_ns() const { return room_.latest_ns; }
  uint64_t event_count() const { return room_.event_count; }

  /// Unlike size_bytes(), this includes what has gone to memory.
  uint64_t total_bytes() const { return size_bytes() + memory_bytes_; }
  uint64_t size_bytes() const { return file_bytes_ + (room_.position - gathered_.get()); }

  bool has_open_packet_of(uint32_t tid) const { return packet_ != nullptr && origin_.tid == tid; }

  /// Room for at least one event of `size` bytes at `time_ns`. It stays valid until the next call.
  Room& make_room(const Origin& origin, uint64_t time_ns, size_t size) {
    const bool continues = packet_ != nullptr && origin == origin_ &&
                           event_header_bytes + size <= static_cast<size_t>(room_.end - room_.position) &&
                           time_ns - room_.latest_ns <= UINT32_MAX;
    if (!continues) open_packet(origin, time_ns, event_header_bytes + size);
    return room_;
  }
  /// Missing packets need a shape with sequence numbers.
  void add_loss(const Loss& loss, uint64_t missing_packets = 0);
  void add_packet(const PacketMemory::Packet& packet);
  /// Ends the open packet and writes out everything gathered.
  void flush();

 private:
  size_t bytes_left() const;
  size_t times_offset() const;
  size_t sizes_offset() const;
  void open_packet(const Origin& origin, uint64_t time_ns, size_t content_bytes);
  void close_packet(bool fill_block);
  void write_gathered();
  void cut_torn_packet(size_t gathered_bytes);

  TraceWriter& trace_;
  std::string name_;
  PacketMemory* memory_;
  PacketShape shape_;
  WriteBehind* write_behind_ = nullptr;
  Descriptor file_;
  std::unique_ptr<std::byte[]> gathered_;
  std::byte* packet_ = nullptr;  ///< The open packet's header.
  Room room_;
  Origin origin_;
  uint64_t events_before_packet_ = 0;
  uint64_t discarded_ = 0;
  uint64_t sequence_number_ = 0;
  uint64_t file_bytes_ = 0, memory_bytes_ = 0;
};

}  // namespace weft::ctf_writer
