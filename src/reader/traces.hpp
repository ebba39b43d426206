#pragma once

// Gives weft's own layers access to the traces beneath a Reader.

#include <weft/reader.hpp>

#include "model/trace.hpp"

namespace weft::detail {

struct ReaderAccess {
  static Reader make(std::vector<std::unique_ptr<model::Trace>> traces);
  static const model::Trace& trace(const Reader& reader, size_t index);
  /// Only for src/reader.
  static Reader::State& state(const Reader& reader) { return *reader.state_; }
};

}  // namespace weft::detail

namespace weft::reader {

/// A reader of traces that are open already.
inline Reader read_traces(std::vector<std::unique_ptr<model::Trace>> traces) {
  return detail::ReaderAccess::make(std::move(traces));
}

/// `index` is a place in Reader::traces(). The trace's own times lack that TraceInfo's `offset_ns`.
inline const model::Trace& trace_of(const Reader& reader, size_t index) {
  return detail::ReaderAccess::trace(reader, index);
}

}  // namespace weft::reader
