#pragma once

#include "formats/imported/importer.hpp"

namespace weft::imported {

/// An event in the terms of Chrome's JSON, which Perfetto's format has too, for older programs.
struct PhasedEvent {
  char phase = 0;
  /// Its name is that of the event or slice, and its track the thread's.
  Draft draft;
  std::optional<int64_t> duration_ns;
  std::string_view id, id_scope;
  bool is_id_local = false;  ///< To its process.
  bool has_name = true;
};

/// For every phase but those of metadata and counters. Leaves `fields` empty.
void add_phased_event(Importer& importer, PhasedEvent& event, Fields& fields);

}  // namespace weft::imported
