#pragma once

// What each kind of event is to a recording that omits most of them.

#include "capture/span_layouts.hpp"

namespace weft::capture {

struct EventKind {
  enum Use : uint8_t {
    plain,
    span,
    sample,
    of_any_thread,  ///< It is about a quota or a goroutine, and not about the thread that it happened in.
    always,         ///< One of the recorder's own, without which the rest would be misread.

    // These bear on a thread's state, so LastEvents holds each thread's latest.
    cpu_switch,
    own_switch,
    syscall,
    birth,
    exec,
    membership,
    // These are about one wait, and say nothing once the thread has run again.
    waking,
    wakeup,
    waker_stack,
    interrupt_stack,
    wait_stack,
    waiting_stack,
    throttled,
  };

  EventKind(const ctf_writer::EventLayout& layout, const SpanLayout* layout_of_span);

  bool bears_on_state() const { return use >= cpu_switch; }

  EventShape shape;
  const SpanLayout* span_layout;
  Use use = plain;
  /// The thread that it is about, if that is not the one in which it happened.
  EventShape::Place thread;
  EventShape::Place next_thread, state;  ///< Of a cpu_switch.
  EventShape::Place is_out, has_ended;   ///< Of an own_switch.
  bool is_of_recorded_thread = false;    ///< Whether no bystander has such events.
};

class EventKinds {
 public:
  explicit EventKinds(const ctf_writer::TraceWriter& trace) : trace_(trace), span_layouts_(trace) {}

  /// Takes in what has been declared since the last call.
  void catch_up();
  const EventKind& operator[](ctf_writer::EventId id) const { return kinds_[id]; }
  const SpanLayouts& span_layouts() const { return span_layouts_; }
  bool has_samples() const { return has_samples_; }

 private:
  const ctf_writer::TraceWriter& trace_;
  SpanLayouts span_layouts_;
  std::vector<EventKind> kinds_;
  bool has_samples_ = false;
};

}  // namespace weft::capture
