#pragma once

#include "capture/contexts.hpp"
#include "formats/ctf_writer/layout.hpp"
#include "formats/ftrace/event_format.hpp"

namespace weft::capture {

/// Turns one kernel event's raw records, from tracefs or perf, into the bytes of a CTF event: the common
/// flags and preempt count as its context, then its fields.
///
/// A source with context fields of its own puts them at the front of layout().context before it declares the
/// event, and writes them ahead of what convert() gives.
class RecordConverter {
 public:
  /// `states` come first among the contexts.
  RecordConverter(const ftrace::EventFormat& format, std::vector<KernelState> states);

  const ctf_writer::EventLayout& layout() const { return layout_; }

  /// The result lies in `scratch`, which grows as needed. What a short record lacks reads as zeros.
  ftrace::Bytes convert(ftrace::Bytes record, std::vector<std::byte>& scratch) const;

 private:
  void add(const ftrace::Field& field, std::vector<ctf_writer::FieldLayout>& to);

  ctf_writer::EventLayout layout_;
  std::vector<KernelState> states_;
  /// Fields, with neighbours that are copied as they are merged into one.
  std::vector<ftrace::Field> steps_;
  size_t fixed_bytes_ = 0;
  size_t variable_count_ = 0;
  size_t max_array_bytes_;
};

}  // namespace weft::capture
