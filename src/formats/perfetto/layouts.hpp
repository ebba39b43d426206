#pragma once

// Flat messages, such as the kernel's events, described as data.

#include <string>
#include <vector>

#include "formats/perfetto/sequence.hpp"
#include "formats/perfetto/wire.hpp"

namespace weft::perfetto {

class Layout {
 public:
  /// `fields` has a word for each field number from 1: "-" for one to pass over, or "name:KIND". The kinds
  /// are `i` and `u` for integers, `x` for an address, `a` for several, `k` for a kernel function and `s` for
  /// text. With a capital, a message that lacks the field has it as 0 or empty.
  Layout(std::string event_name, std::string_view fields);

  /// Adds a message's fields, in the order of their numbers.
  void add_fields(std::string_view message, const IncrementalState& state, imported::Fields& fields);
  /// A field of the latest message. Its number is one of the layout's.
  const WireField& latest(uint32_t number) const { return slots_[number - 1].latest; }

  std::string name;

 private:
  struct Slot {
    std::string name;
    char kind = '-';
    bool is_required = false;
    WireField latest;
  };
  std::vector<Slot> slots_;
  std::vector<uint64_t> addresses_;
};

/// The kernel's event that has this field number in FtraceEvent, if weft knows it.
std::optional<Layout> known_layout(uint32_t number);
/// Takes a GenericEventDescriptor, with which a file describes an event that Perfetto does not know.
Layout described_layout(std::string_view descriptor);

}  // namespace weft::perfetto
