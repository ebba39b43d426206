#pragma once

#include <map>

#include <weft/profile.hpp>

namespace weft::analysis {

/// What `weft info` says. It points into the reader.
struct Summary {
  /// Reads all that is selected.
  explicit Summary(Reader& reader);

  /// The events of one name.
  struct EventTotal {
    uint64_t count = 0;
    std::vector<const EventType*> types;

    /// The fields of those types, with each name once.
    std::vector<const Field*> fields() const;
  };

  std::span<const TraceInfo> traces;
  uint64_t events = 0;
  uint64_t instructions = 0;
  uint64_t overwritten = 0;
  /// Of a trace that was recorded with --keep-slower-than.
  std::optional<int64_t> threshold_ns;
  uint64_t omitted = 0;
  std::optional<int64_t> first_ns, last_ns;
  std::map<std::string, EventTotal> by_name;  ///< Only those that occur.
  LossTotal lost;
  uint64_t loss_count = 0;
  std::vector<Loss> first_losses;
  bool is_complete = true;
};

}  // namespace weft::analysis
