#include "formats/ctf/stream/locator.hpp"

#include <algorithm>

namespace weft::ctf {
namespace {

constexpr size_t header_read_bytes = 256;
constexpr size_t small_packet_bytes = 2048;
constexpr size_t small_packets_read_bytes = size_t{32} << 10;
constexpr uint64_t landmark_spacing_bytes = uint64_t{4} << 20;

}  // namespace

Bookmark Locator::locate(const IsEarly& is_early) {
  const std::optional<Packet>& first = walker_.files[0].first;
  if (!first || !first->has_whole_time) return {};
  const Bookmark start = jump(is_early);
  const Bookmark found = hop(start, is_early);
  if (found.previous.total_bytes != 0 || start.decoded == StreamPosition()) return found;
  // A loss is the difference from the previous packet's counter, so that packet must be read too.
  return hop(jump([&](StreamPosition packet, int64_t) { return packet < start.decoded; }), is_early);
}

Bookmark Locator::jump(const IsEarly& is_early) {
  const std::vector<StreamFile>& files = walker_.files;
  size_t file = 0;
  while (file + 1 < files.size() && is_early({file + 1, 0}, files[file + 1].first->begin_ns)) ++file;
  walker_.at = {.decoded = {file, 0}};
  const uint64_t offset = bisect(is_early).value_or(0);

  const std::vector<IndexEntry>& entries = index_[file];
  const auto late = std::partition_point(entries.begin(), entries.end(), [&](const IndexEntry& entry) {
    return is_early({file, entry.bookmark.offset * 8}, entry.begin_ns);
  });
  if (late != entries.begin() && late[-1].bookmark.offset >= offset) return late[-1].bookmark;
  return {.decoded = {file, offset * 8}, .offset = offset};
}

/// Other tracers' packets are often all of one size. That is a guess, so each probe checks it.
std::optional<uint64_t> Locator::bisect(const IsEarly& is_early) {
  const size_t index = walker_.at.decoded.file;
  const StreamFile& file = walker_.files[index];
  if (!file.first->has(Role::magic)) return {};
  const uint64_t stride = file.block_bytes != 0 ? file.block_bytes : file.first->total_bytes;
  uint64_t early = 0;
  for (uint64_t late = (file.source->size - 1) / stride + 1; late - early > 1;) {
    const uint64_t middle = early + (late - early) / 2;
    scratch_.clear();
    // An offset with no packet is treated as too late, which only means reading more headers afterwards.
    const bool is_packet = walker_.peek(middle * stride, scratch_, header_read_bytes) == PacketFault::none &&
                           (file.block_bytes != 0 || walker_.packet.total_bytes == stride);
    (is_packet && is_early({index, middle * stride * 8}, walker_.packet.begin_ns) ? early : late) = middle;
  }
  return early * stride;
}

Bookmark Locator::hop(const Bookmark& from, const IsEarly& is_early) {
  Bookmark found = from;
  Bookmark& at = walker_.at;
  at = from;
  for (size_t read_bytes = header_read_bytes;;) {
    scratch_.clear();
    if (walker_.find_packet(scratch_, read_bytes) != PacketWalker::Step::found) return found;
    const Packet& packet = walker_.packet;
    at.decoded.bit = at.offset * 8;
    if (!is_early(at.decoded, packet.begin_ns)) return found;
    // At the stream's start, keep the bookmark there, so that damage before the first valid packet is still
    // reported.
    if (at.previous.total_bytes != 0) found = at;

    std::vector<IndexEntry>& entries = index_[at.decoded.file];
    const uint64_t last_offset = entries.empty() ? 0 : entries.back().bookmark.offset;
    if (at.previous.total_bytes != 0 && at.offset >= last_offset + landmark_spacing_bytes) {
      entries.push_back({at, packet.begin_ns});
    }
    read_bytes = packet.total_bytes < small_packet_bytes ? small_packets_read_bytes : header_read_bytes;
    walker_.enter_packet(scratch_);
    at.latest_ns = packet.begin_ns;
    walker_.leave_packet();
  }
}

}  // namespace weft::ctf
