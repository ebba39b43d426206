#pragma once

// The flight recorder's buffer: the newest packets of a sink, within a size.
//
// The oldest packet makes way for a new one. If it is among the last of its thread, it moves to a reserve of
// a quarter of the size, so that a busy thread cannot push out what a quiet one did last.

#include <cstdint>
#include <deque>
#include <list>
#include <mutex>
#include <string>
#include <unordered_map>

#include "formats/ctf_writer/slab_queue.hpp"

namespace weft::ctf_writer {

/// Events that were overwritten by design. They do not count as lost.
struct Overwritten {
  uint64_t count = 0;
  uint64_t until_ns = 0;  ///< Nothing later than this is missing.
};

class PacketMemory {
 public:
  struct Packet {
    const std::string* stream;
    uint32_t tid;
    uint32_t event_count;
    uint64_t end_ns;
    SharedBytes bytes;
  };

  explicit PacketMemory(uint64_t capacity_bytes) : capacity_bytes_(capacity_bytes) {}

  /// The size for new packets: small enough that overwriting one drops little of the buffer.
  size_t packet_bytes() const;
  /// Copies the packet's bytes. Several threads may call this at once.
  void add(Packet packet);
  /// While it is held, the buffer grows up to a limit instead of overwriting, so that the events that
  /// triggered a snapshot are still there when it is written.
  void set_held(bool is_held);
  /// Overwrites the oldest packets until no more than that is left.
  void shrink_to(uint64_t max_bytes);

  /// Oldest first.
  template <class Visit>
  void for_each(Visit visit) const {
    for (const Packet& packet : reserve_) visit(packet);
    for (const Packet& packet : recent_) visit(packet);
  }

  uint64_t capacity_bytes() const { return capacity_bytes_; }
  uint64_t size_bytes() const { return recent_bytes_ + reserve_bytes_; }
  /// When the oldest packet ends. A quiet thread's can be older than what has been overwritten.
  uint64_t oldest_ns() const {
    return !reserve_.empty() ? reserve_.front().end_ns : !recent_.empty() ? recent_.front().end_ns : 0;
  }
  const Overwritten& overwritten() const { return overwritten_; }

 private:
  struct ThreadUsage {
    uint64_t bytes = 0;
    std::list<std::list<Packet>::iterator> reserved;
  };

  void trim();
  void retire_oldest();
  void drop_oldest_reserved(uint32_t tid);

  uint64_t capacity_bytes_;
  bool is_held_ = false;
  std::mutex adding_;
  SlabQueue slabs_;
  std::deque<Packet> recent_;
  std::list<Packet> reserve_;
  uint64_t recent_bytes_ = 0;
  uint64_t reserve_bytes_ = 0;
  std::unordered_map<uint32_t, ThreadUsage> shares_;
  Overwritten overwritten_;
};

}  // namespace weft::ctf_writer
