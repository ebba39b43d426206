#pragma once

#include <optional>
#include <span>
#include <vector>

#include <weft/event.hpp>

#include "model/filter.hpp"

namespace weft::reader {

/// A filter whose names have been looked up in the event types that it is for.
class EventFilter {
 public:
  /// With `checks_names`, throws Error for a name that none of the types has or could compare in the way
  /// asked.
  EventFilter(std::string_view expression, std::span<const EventType* const> types, size_t type_count,
              bool checks_names);

  bool applies_to(const EventType& type) const { return !operands_[type.index].empty(); }
  bool matches(const Event& event) const;

  /// For a filter whose fields are spread over several events: whether each comparison holds, if that is
  /// known.
  using Outcomes = std::vector<std::optional<bool>>;
  bool finds_all_names(const EventType& type) const;
  /// Adds the outcomes that are not yet known, and whose fields the event has.
  void compare(const Event& event, Outcomes& outcomes) const;
  /// A comparison that is still unknown fails.
  bool matches(const Outcomes& outcomes) const;

  /// Where a name's value is found in events of one type.
  struct Operand {
    enum Source : uint8_t { missing, field, kernel_function, cpu, pid, tid, comm };
    Source source = missing;
    const Field* root = nullptr;
    std::vector<std::string> members;  ///< The way down from a field that is a structure.
  };

 private:
  model::Filter filter_;
  std::vector<std::vector<Operand>> operands_;  ///< By type, then by slot.
};

}  // namespace weft::reader
