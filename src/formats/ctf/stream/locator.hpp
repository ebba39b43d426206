#pragma once

#include <functional>
#include <vector>

#include "formats/ctf/stream/packet_walker.hpp"

namespace weft::ctf {

/// Finds a packet without decoding events: by bisection where packets start at regular offsets, and
/// otherwise by hopping from header to header.
class Locator {
 public:
  explicit Locator(PacketWalker& walker) : walker_(walker), index_(walker.files.size()) {}

  /// Must be true for the packets up to some point in the stream, and false for all after it.
  using IsEarly = std::function<bool(StreamPosition start, int64_t begin_ns)>;

  /// A bookmark just before the last early packet, or else the stream's start. It moves the walker.
  Bookmark locate(const IsEarly& is_early);

 private:
  struct IndexEntry {
    Bookmark bookmark;
    int64_t begin_ns;
  };

  Bookmark jump(const IsEarly& is_early);
  std::optional<uint64_t> bisect(const IsEarly& is_early);
  Bookmark hop(const Bookmark& from, const IsEarly& is_early);

  PacketWalker& walker_;
  model::Batch scratch_;
  /// For each file, a sparse index of the packets seen so far, with an entry every few megabytes.
  std::vector<std::vector<IndexEntry>> index_;
};

}  // namespace weft::ctf
