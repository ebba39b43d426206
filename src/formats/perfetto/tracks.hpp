#pragma once

#include "formats/imported/importer.hpp"

namespace weft::perfetto {

struct Track {
  std::string name;
  uint64_t parent = 0;
  /// Its own thread or process, or else that of the nearest track above it that has one.
  imported::ThreadNumber thread = 0;
  bool is_thread = false;  ///< Whether its slices are the thread's scopes.
  // Of a counter.
  bool is_incremental = false;
  int64_t multiplier = 1;
};

class Tracks {
 public:
  explicit Tracks(imported::Importer& importer) : importer_(importer) {}

  /// Every TrackDescriptor is given before inherit_threads(), and that comes before find().
  void describe(std::string_view descriptor);
  void inherit_threads();
  /// One that was never described has no name and no thread.
  const Track& find(uint64_t uuid) const;

  imported::ThreadNumber describe_thread(std::string_view thread_descriptor);
  imported::ThreadNumber describe_process(std::string_view process_descriptor);

 private:
  imported::Importer& importer_;
  IdMap<Track> tracks_;
};

}  // namespace weft::perfetto
