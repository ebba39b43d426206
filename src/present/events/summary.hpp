#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <weft/reader.hpp>

#include "present/text/output.hpp"

namespace weft::present {

/// Adds up losses.
struct LossTotal {
  uint64_t events = 0;
  uint64_t packets = 0;
  uint64_t uncounted = 0;  ///< Losses of events whose number is not known.

  void add(const Loss& loss);
  bool any() const { return events != 0 || packets != 0 || uncounted != 0; }
  /// "12 events and 2 packets"
  std::string describe() const;
};

/// What `weft info` says.
struct Summary {
  /// Reads all that is selected.
  explicit Summary(Reader& reader);

  struct Tally {
    uint64_t count = 0;
    std::vector<const EventType*> types;
  };

  std::span<const TraceInfo> traces;
  uint64_t events = 0;
  uint64_t instructions = 0;
  std::optional<int64_t> first_ns, last_ns;
  std::map<std::string, Tally> by_name;  ///< Only those that occur.
  LossTotal lost;
  uint64_t loss_count = 0;
  std::vector<Loss> first_losses;
  bool is_complete = true;
};

void put_text_summary(Output& output, const Summary& summary, bool with_fields);
void put_json_summary(Output& output, const Summary& summary, bool with_fields);

}  // namespace weft::present
