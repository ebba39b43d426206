#pragma once

// Where a trace has all of the scheduler's events. A converted trace says so in its environment, since it
// keeps neither the selection that made it nor the streams that its losses were in.

#include <weft/reader.hpp>

#include "model/environment.hpp"

namespace weft::analysis {

struct Coverage {
  /// Outside these times, some were overwritten or left out.
  int64_t begin_ns = INT64_MIN, end_ns = INT64_MAX;
  /// False if the losses are known to be of other events.
  bool may_lose_switches = true;

  void narrow(int64_t from_ns, int64_t until_ns);
  /// What a converted trace needs for coverage_of() to give this.
  void add_to(model::Environment& environment) const;
};

/// `trace` is an index into Reader::traces().
Coverage coverage_of(const Reader& reader, size_t trace);
/// What holds for every trace that has switches. Empty if none has.
std::optional<Coverage> common_coverage(const Reader& reader);

}  // namespace weft::analysis
