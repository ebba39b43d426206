#pragma once

#include <array>

#include "capture/bpf/go_records.h"
#include "capture/plan.hpp"
#include "capture/source.hpp"

namespace weft::capture {

/// Writes the go: events, which docs/trace-layout.md describes. A trace without Go has no sign of them.
class GoroutineWriter {
 public:
  GoroutineWriter(Output& output, const BpfPlan& plan) : output_(output), plan_(plan) {}

  void write(const goroutine_record& record);

 private:
  Output& output_;
  BpfPlan plan_;
  ctf_writer::EventSink* sink_ = nullptr;
  std::array<ctf_writer::EventId, GOROUTINE_LOCKED> state_ids_{};
  ctf_writer::EventId wake_id_ = 0;
};

}  // namespace weft::capture
