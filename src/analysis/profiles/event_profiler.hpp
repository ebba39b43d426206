#pragma once

#include "analysis/profiles/stack_counter.hpp"

namespace weft::analysis {

/// Counts the stacks of the events that it is given.
class EventProfiler {
 public:
  /// Throws Error if no event with a stack has the field to add up.
  EventProfiler(const Reader& reader, Symbolizer& symbolizer, const StackRequest& request);

  /// Passes over an event that the request leaves out, or that has no stack.
  void add(const Event& event) {
    const Source& source = sources_[event.type().index];
    if (source.is_counted) count(event, source);
  }
  Profile finish() &&;

 private:
  struct Source {
    bool is_counted = false;
    const Field* weight = nullptr;
    const Field* in_kernel = nullptr;
  };

  void count(const Event& event, const Source& source);

  StackRequest request_;
  StackCounter counter_;
  std::string counter_name_;     ///< As Profile::counter.
  std::vector<Source> sources_;  ///< By EventType::index.
};

/// The profile of all that the reader has selected. It changes the selection.
Profile profile_stacks(Reader& reader, Symbolizer& symbolizer, const StackRequest& request);

}  // namespace weft::analysis
