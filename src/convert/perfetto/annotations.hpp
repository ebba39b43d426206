#pragma once

#include "convert/perfetto/sequence.hpp"

namespace weft::convert::perfetto {

/// Writes the fields and contexts of one type's events as the arguments of a slice.
class Annotations {
 public:
  Annotations(Sequence& sequence, const EventType& type);

  void add(const Event& event, Message& to) const;

 private:
  struct Step {
    const Field* field;
    uint64_t name;
    bool skips_zero;
  };

  std::vector<Step> steps_;
  uint64_t cpu_name_;
  uint64_t message_name_ = 0;  ///< 0 if the event's message adds nothing to its fields.
  uint64_t instance_name_;
  mutable std::string message_;
};

[[gnu::always_inline]] inline void add_annotation(Message& event, uint64_t name, uint64_t number,
                                                  uint32_t field = DebugAnnotation::uint_value) {
  event.add_numbers(TrackEvent::debug_annotations, {{DebugAnnotation::name_iid, name}, {field, number}});
}

/// Whether a context is a set of flags, which is left out when it is 0.
inline bool holds_flags(const Field& context) {
  return context.use == Field::Use::kernel_common || context.use == Field::Use::stack_flags;
}

}  // namespace weft::convert::perfetto
