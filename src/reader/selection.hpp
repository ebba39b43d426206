#pragma once

// A Reader's selection and settings, for layers that read its traces more than once.

#include <algorithm>

#include <weft/reader.hpp>

namespace weft::reader {

/// A reader's choice of events, as a value.
struct Selection {
  struct Filter {
    std::optional<std::string> events;  ///< Empty for all.
    std::string expression;
  };

  // An empty list selects all.
  std::vector<std::string> events;
  std::vector<Filter> filters;
  std::vector<int32_t> cpus;
  std::vector<int64_t> pids;
  int64_t begin_ns = INT64_MIN, end_ns = INT64_MAX;

  bool narrows() const {
    return picks_events() || !pids.empty() || begin_ns != INT64_MIN || end_ns != INT64_MAX;
  }
  /// Whether it leaves out some of the events of the threads and times that it keeps.
  bool picks_events() const { return !events.empty() || !filters.empty() || !cpus.empty(); }
  /// Whether its names of events take in that type.
  bool has_type(const EventType& type) const;
  /// Whether it may keep some of a type's events and leave out others, by their CPU or their values.
  bool filters_type(const EventType& type) const;
  bool overlaps(int64_t from_ns, int64_t to_ns) const { return from_ns <= end_ns && to_ns >= begin_ns; }
  bool has_cpu(std::optional<int32_t> cpu) const {
    return cpus.empty() || std::ranges::find(cpus, cpu) != cpus.end();
  }

  /// For a reader that has no selection yet. Throws Error for a name that its traces lack.
  void apply(Reader& reader) const;
};

Selection selection_of(const Reader& reader);

/// Opens the same traces again, with the same offsets and with `selection`. Throws Error if they have
/// changed.
Reader reopen(const Reader& reader, const Selection& selection = {});
/// The same for only some of the traces, which are places in Reader::traces(), in order.
Reader reopen_some(const Reader& reader, const std::vector<size_t>& traces);
/// Drops the reader's followers and its selection, and starts afresh with this one.
void reset(Reader& reader, const Selection& selection);

/// Makes `copy`'s later warnings `original`'s too, which must outlive it.
void forward_warnings(Reader& copy, Reader& original);
/// Reports a problem with one of the traces as if the reader had found it.
void add_warning(Reader& reader, const Warning& warning, size_t trace);

}  // namespace weft::reader
