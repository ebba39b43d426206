#pragma once

// What the traces that were recorded with --keep-slower-than say about the events that they lack.

#include <weft/reader.hpp>

#include "analysis/schedule/omitted_stretches.hpp"
#include "model/meaning.hpp"

namespace weft::analysis {

/// Empty for a trace that has kept everything.
std::optional<int64_t> threshold_ns_of(const TraceInfo& trace);
/// The greatest of any trace.
std::optional<int64_t> threshold_ns_of(const Reader& reader);

struct KeptDetail {
  std::optional<int64_t> threshold_ns;
  OmittedStretches stretches;
  uint64_t omitted_events = 0;
  bool is_marked = false;  ///< False if a conversion has left out what says when detail was kept.
};

/// By trace, and whatever the reader's selection.
std::vector<KeptDetail> read_kept_detail(const Reader& reader);

/// Reads the traces anew for the events that have these roles, whatever the reader's selection.
void read_roles(const Reader& reader, std::initializer_list<model::Role> roles,
                const Callback<Event>& on_event);

}  // namespace weft::analysis
