#pragma once

#include "formats/perfetto/sequence.hpp"
#include "formats/perfetto/tracks.hpp"

namespace weft::perfetto {

/// What programs write: TrackEvents, and the samples of their stacks.
class TrackEvents {
 public:
  TrackEvents(imported::Importer& importer, const Clocks& clocks, const Tracks& tracks)
      : importer_(importer), clocks_(clocks), tracks_(tracks) {}

  /// `time_ns` is the packet's. An older event has a time of its own.
  void add(std::string_view track_event, std::optional<int64_t> time_ns, Sequence& sequence);
  void add_sample(std::string_view perf_sample, int64_t time_ns, Sequence& sequence);

 private:
  struct Decoded;

  void decode(std::string_view track_event, IncrementalState& state, Decoded& event);
  void add_location(std::string_view source_location);
  void add_inline_stack(std::string_view callstack);
  void add_counter(Decoded& event, const Track& track, IncrementalState& state);
  void add_legacy(Decoded& event, const IncrementalState& state);
  void note_time(const imported::Draft& event, imported::ThreadNumber writer_thread, Sequence& sequence);

  imported::Importer& importer_;
  const Clocks& clocks_;
  const Tracks& tracks_;
  imported::Fields fields_;
  std::vector<uint64_t> flows_;
};

}  // namespace weft::perfetto
