#include "formats/imported/phases.hpp"

namespace weft::imported {

void add_phased_event(Importer& importer, PhasedEvent& event, Fields& fields) {
  Draft& draft = event.draft;
  switch (event.phase) {
    case 'X':
      draft.purpose = Purpose::span_begin;
      if (event.duration_ns >= 0) return importer.add_slice(draft, event.duration_ns.value_or(0), fields);
      // It was still open when the trace ended, so no end is to find it.
      draft.track = track_of(draft.track, "unfinished");
      break;
    case 'B':
    case 'E':
      draft.purpose = event.phase == 'B' ? Purpose::span_begin : Purpose::span_end;
      break;
    case 'b':
    case 'S':
    case 'e':
    case 'F': {
      const bool is_begin = event.phase == 'b' || event.phase == 'S';
      draft.purpose = is_begin ? Purpose::keyed_begin : Purpose::keyed_end;
      const int64_t owner = event.is_id_local ? importer.threads[draft.thread].pid.value_or(0) : -1;
      const std::string_view category = draft.name.substr(0, draft.name.find(':'));
      draft.track = track_of(track_of(track_of(owner, event.id), event.id_scope), category);
      draft.pairs_by_name = !is_begin && event.has_name;
      if (is_begin) fields.add_text("id", event.id);
      break;
    }
    case 'i':
    case 'I':
    case 'R':
      break;
    default:
      // Flows, objects and the steps of asynchronous slices.
      fields.add_text("phase", {&event.phase, 1});
      if (!event.id.empty()) fields.add_text("id", event.id);
  }
  importer.add(draft, fields);
}

}  // namespace weft::imported
