#include "formats/ctf_writer/packet_memory.hpp"

#include <algorithm>

namespace weft::ctf_writer {
namespace {

constexpr uint64_t held_growth_bytes = uint64_t{256} << 20;
/// A smaller buffer does not use slabs, since up to two of them are always partly empty.
constexpr uint64_t min_bytes_for_slabs = 8 * SlabQueue::slab_bytes;

uint64_t cost_of(const PacketMemory::Packet& packet) { return sizeof packet + packet.bytes.view.size(); }

}  // namespace

size_t PacketMemory::packet_bytes() const {
  return std::clamp<uint64_t>(capacity_bytes_ / 64, 256, size_t{64} * 1024);
}

void PacketMemory::add(Packet packet) {
  const std::lock_guard lock(adding_);
  packet.bytes = capacity_bytes_ >= min_bytes_for_slabs ? slabs_.keep(packet.bytes.view)
                                                        : SharedBytes::copy_of(packet.bytes.view);
  shares_[packet.tid].bytes += cost_of(packet);
  recent_bytes_ += cost_of(packet);
  recent_.push_back(std::move(packet));
  trim();
}

void PacketMemory::set_held(bool is_held) {
  is_held_ = is_held;
  trim();
}

void PacketMemory::shrink_to(uint64_t max_bytes) {
  capacity_bytes_ = std::min(capacity_bytes_, max_bytes);
  while (size_bytes() > max_bytes && !recent_.empty()) retire_oldest();
  while (size_bytes() > max_bytes) drop_oldest_reserved(reserve_.front().tid);
}

void PacketMemory::trim() {
  const uint64_t limit_bytes = capacity_bytes_ + (is_held_ ? held_growth_bytes : 0);
  while (size_bytes() > limit_bytes && recent_.size() > 1) retire_oldest();
}

void PacketMemory::retire_oldest() {
  const uint32_t tid = recent_.front().tid;
  const std::byte* const place = recent_.front().bytes.view.data();
  recent_bytes_ -= cost_of(recent_.front());
  reserve_bytes_ += cost_of(recent_.front());
  shares_[tid].reserved.push_back(reserve_.insert(reserve_.end(), std::move(recent_.front())));
  recent_.pop_front();

  const uint64_t protected_bytes = 2 * (packet_bytes() + sizeof(Packet));
  for (auto share = shares_.find(tid);
       share != shares_.end() && !share->second.reserved.empty() && share->second.bytes > protected_bytes;
       share = shares_.find(tid)) {
    drop_oldest_reserved(tid);
  }
  while (reserve_bytes_ > capacity_bytes_ / 4) drop_oldest_reserved(reserve_.front().tid);
  // If the packet has moved to the reserve, copy it out of its slab, so that the slab can be reused.
  if (!reserve_.empty() && reserve_.back().bytes.view.data() == place)
    reserve_.back().bytes = SharedBytes::copy_of(reserve_.back().bytes.view);
}

void PacketMemory::drop_oldest_reserved(uint32_t tid) {
  ThreadUsage& share = shares_.at(tid);
  const auto packet = share.reserved.front();
  share.reserved.pop_front();
  share.bytes -= cost_of(*packet);
  reserve_bytes_ -= cost_of(*packet);
  overwritten_ = {overwritten_.count + packet->event_count, std::max(overwritten_.until_ns, packet->end_ns)};
  reserve_.erase(packet);
  if (share.bytes == 0) shares_.erase(tid);
}

}  // namespace weft::ctf_writer
