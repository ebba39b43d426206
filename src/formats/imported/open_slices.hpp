#pragma once

#include <optional>
#include <vector>

#include "base/id_map.hpp"

namespace weft::imported {

/// In these formats an end needs no name, and closes the latest slice that is open on its track. This finds
/// that slice, once the events are in the order of time.
class OpenSlices {
 public:
  struct Slice {
    uint32_t name = 0;
    uint64_t serial = 0;
    int64_t pid = 0;
    uint32_t writer = 0;  ///< As Draft::writer.
  };

  void begin(uint64_t track, const Slice& slice);
  /// Processes can share a track's id by chance, so a slice of the end's own comes first. False if the track
  /// has none, or none with the `name`.
  bool end(uint64_t track, int64_t pid, std::optional<uint32_t> name, Slice& slice);
  /// Forgets a writer's slices before this serial number, as their ends may be among the events that it lost.
  void lose(uint32_t writer, uint64_t next_serial) { lost_before_[writer] = next_serial; }

 private:
  IdMap<std::vector<Slice>> tracks_;
  IdMap<uint64_t> lost_before_;
  size_t count_ = 0;
};

}  // namespace weft::imported
