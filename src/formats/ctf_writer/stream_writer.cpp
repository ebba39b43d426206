#include "formats/ctf_writer/stream_writer.hpp"

#include <algorithm>
#include <tuple>

#include "base/error.hpp"
#include "formats/ctf_writer/tsdl.hpp"

namespace weft::ctf_writer {
namespace {

//  0 magic   4 timestamp_begin   12 timestamp_end   20 content_size   24 packet_size
// 28 events_discarded   36 cpu_id   40 pid   44 tid   48 procname, 1 to 16 bytes
// Another PacketShape has a byte for the stream's class after the magic number, may have a sequence number
// after events_discarded, and leaves out what it does not know.
constexpr uint32_t packet_magic = 0xc1fc1fc1;
constexpr size_t max_packet_header_bytes = 73;

/// The size of a packet, unless one event needs more. It bounds what is lost to damage or a full disk.
constexpr size_t usual_packet_bytes = size_t{64} * 1024;

static_assert(max_packet_header_bytes + event_header_bytes + max_event_bytes <= block_bytes);

}  // namespace

StreamWriter::StreamWriter(TraceWriter& trace, std::string name, PacketMemory* memory, PacketShape shape)
    : trace_(trace),
      name_(std::move(name)),
      memory_(memory),
      shape_(shape),
      file_(memory != nullptr ? Descriptor() : trace.create_file(name_)),
      gathered_(std::make_unique_for_overwrite<std::byte[]>(block_bytes + slack_bytes)),
      room_{gathered_.get(), gathered_.get(), 0, 0} {}

/// In the file's current block.
size_t StreamWriter::bytes_left() const {
  return block_bytes - file_bytes_ % block_bytes - (room_.position - gathered_.get());
}

size_t StreamWriter::times_offset() const { return sizeof packet_magic + (shape_.stream_class ? 1 : 0); }
size_t StreamWriter::sizes_offset() const {
  return times_offset() + (shape_.has_time ? 2 * sizeof(uint64_t) : 0);
}

void StreamWriter::add_loss(const Loss& loss, uint64_t missing_packets) {
  open_packet(loss.origin, loss.begin_ns, 0);
  close_packet(false);
  discarded_ += loss.count;
  sequence_number_ += missing_packets;
  open_packet(loss.origin, missing_packets != 0 ? loss.end_ns : loss.begin_ns, 0);
  room_.latest_ns = loss.end_ns;
  close_packet(false);
}

void StreamWriter::add_packet(const PacketMemory::Packet& packet) {
  const std::span<const std::byte> bytes = packet.bytes.view;
  open_packet({}, load<uint64_t>(bytes.data() + times_offset()), bytes.size());
  room_.position = std::copy(bytes.begin(), bytes.end(), packet_);
  room_.latest_ns = packet.end_ns;
}

void StreamWriter::flush() {
  close_packet(false);
  write_gathered();
}

void StreamWriter::open_packet(const Origin& origin, uint64_t time_ns, size_t content_bytes) {
  const auto fits = [&] { return max_packet_header_bytes + content_bytes <= bytes_left(); };
  close_packet(!fits() && memory_ == nullptr);
  if (!fits()) {
    // Only a packet can hold padding, and close_packet always leaves room for an empty one.
    open_packet(origin, room_.latest_ns, 0);
    close_packet(true);
  }
  packet_ = room_.position;
  origin_ = origin;
  events_before_packet_ = room_.event_count;
  const size_t usual_bytes = memory_ != nullptr ? memory_->packet_bytes() : usual_packet_bytes;
  room_.end =
      packet_ + std::min(bytes_left(), std::max(usual_bytes, max_packet_header_bytes + content_bytes));
  store(store(packet_, packet_magic), shape_.stream_class.value_or(0));
  if (shape_.has_time) store(packet_ + times_offset(), time_ns);
  std::byte* at = store(packet_ + sizes_offset() + 2 * sizeof(uint32_t), discarded_);
  if (shape_.has_sequence_number) at = store(at, sequence_number_++);
  if (shape_.has_cpu) at = store(at, origin.cpu);
  if (shape_.has_pid) at = store(at, origin.pid);
  if (shape_.has_tid) at = store(at, origin.tid);
  store(at, origin.thread_name);
  room_.position = at + (shape_.has_thread_name ? std::strlen(origin.thread_name.data()) + 1 : 0);
  room_.latest_ns = time_ns;
}

void StreamWriter::close_packet(bool fill_block) {
  if (packet_ == nullptr) return;
  const auto bits_so_far = [&] { return static_cast<uint32_t>((room_.position - packet_) * 8); };
  const uint32_t content_bits = bits_so_far();
  if (fill_block || bytes_left() < max_packet_header_bytes) {
    std::memset(room_.position, 0, bytes_left());
    room_.position += bytes_left();
  }
  if (shape_.has_time) store(packet_ + times_offset() + sizeof(uint64_t), room_.latest_ns);
  store(store(packet_ + sizes_offset(), content_bits), bits_so_far());
  packet_ = nullptr;
  if (memory_ != nullptr) {
    const auto event_count = static_cast<uint32_t>(room_.event_count - events_before_packet_);
    memory_->add(
        {&name_, origin_.tid, event_count, room_.latest_ns, {.view = {gathered_.get(), room_.position}}});
    memory_bytes_ += std::exchange(room_.position, gathered_.get()) - gathered_.get();
  } else if (bytes_left() == 0 || room_.position >= gathered_.get() + trace_.bytes_per_write()) {
    write_gathered();
  }
}

void StreamWriter::write_gathered() {
  const size_t size = std::exchange(room_.position, gathered_.get()) - gathered_.get();
  const std::string_view bytes(reinterpret_cast<const char*>(gathered_.get()), size);
  try {
    write_behind_ != nullptr ? write_behind_->add(file_, bytes) : trace_.append(file_, bytes);
  } catch (const Error&) {
    if (write_behind_ == nullptr) cut_torn_packet(size);
    throw;
  }
  file_bytes_ += size;
}

/// Removes a partly written packet from the file, since babeltrace2 would refuse the whole trace for it.
void StreamWriter::cut_torn_packet(size_t gathered_bytes) {
  const off_t written = ::lseek(file_.get(), 0, SEEK_END);
  for (size_t offset = 0; offset < gathered_bytes;) {
    const uint32_t size = load<uint32_t>(gathered_.get() + offset + sizes_offset() + sizeof(uint32_t)) / 8;
    if (static_cast<off_t>(file_bytes_ + size) > written) break;
    file_bytes_ += size;
    offset += size;
  }
  std::ignore = ::ftruncate(file_.get(), static_cast<off_t>(file_bytes_));
}

}  // namespace weft::ctf_writer
