#include "formats/perfetto/track_events.hpp"

#include <fmt/core.h>

#include "formats/imported/phases.hpp"
#include "formats/perfetto/annotations.hpp"
#include "formats/perfetto/wire.hpp"

namespace weft::perfetto {

constexpr std::string_view timed_sample = "cpu:sample", other_sample = "perf:sample";

struct TrackEvents::Decoded {
  enum Type : uint8_t { legacy = 0, slice_begin = 1, slice_end = 2, instant = 3, counter = 4 };

  uint64_t type = legacy;
  std::string_view category, name, legacy_event;
  uint64_t track = 0;
  std::optional<uint64_t> own_time_us;
  WireField counter_value;
  imported::Draft draft;
};

void TrackEvents::add_location(std::string_view source_location) {
  for (const WireField& field : Message(source_location)) {
    if (field.number == 2) fields_.add_text("file", field.bytes);
    if (field.number == 3) fields_.add_text("function", field.bytes);
    if (field.number == 4) fields_.add_unsigned("line", field.value);
  }
}

void TrackEvents::add_inline_stack(std::string_view callstack) {
  std::vector<uint64_t> frames;
  for (const WireField& frame : Message(callstack)) {
    frames.push_back(
        importer_.frame({"[unknown]", find_field(frame.bytes, 1).bytes, find_field(frame.bytes, 2).bytes,
                         static_cast<uint32_t>(find_field(frame.bytes, 3).value)}));
  }
  std::ranges::reverse(frames);
  frames.resize(std::min(frames.size(), imported::Fields::max_stack_frames));
  fields_.add_stack(false, frames);
}

void TrackEvents::decode(std::string_view track_event, IncrementalState& state, Decoded& event) {
  WireField stack;
  flows_.clear();
  for (const WireField& field : Message(track_event)) {
    switch (field.number) {
      case 1:  // timestamp_delta_us
        event.own_time_us = state.latest_us += field.value;
        break;
      case 16:  // timestamp_absolute_us
        event.own_time_us = field.value;
        break;
      case 3:  // category_iids
        for_each_varint(field, [&](uint64_t id) {
          if (event.category.empty()) event.category = state.find(Interned::categories, id);
        });
        break;
      case 22:  // categories
        if (event.category.empty()) event.category = field.bytes;
        break;
      case 10:  // name_iid
        event.name = state.find(Interned::event_names, field.value);
        break;
      case 23:
        event.name = field.bytes;
        break;
      case 9:
        event.type = field.value;
        break;
      case 11:
        event.track = field.value;
        break;
      case 30:  // counter_value
      case 44:  // double_counter_value
        event.counter_value = field;
        break;
      case 6:
        event.legacy_event = field.bytes;
        break;
      case 4:
        add_annotation(field.bytes, state, fields_, event.draft.cpu);
        break;
      case 5:  // task_execution
        add_location(state.find(Interned::source_locations, find_field(field.bytes, 1).value));
        break;
      case 33:
        add_location(field.bytes);
        break;
      case 34:  // source_location_iid
        add_location(state.find(Interned::source_locations, field.value));
        break;
      case 21:  // log_message
        fields_.add_text("message", state.find(Interned::log_bodies, find_field(field.bytes, 2).value));
        break;
      case 36:  // flow_ids_old
      case 42:  // terminating_flow_ids_old
        for_each_varint(field, [&](uint64_t id) { flows_.push_back(id); });
        break;
      case 47:  // flow_ids
      case 48:  // terminating_flow_ids
        if (!field.has_bytes) flows_.push_back(field.value);
        for (size_t at = 0; at + sizeof(uint64_t) <= field.bytes.size(); at += sizeof(uint64_t))
          flows_.push_back(load<uint64_t>(&field.bytes[at]));
        break;
      case 55:  // callstack
      case 56:  // callstack_iid
        stack = field;
        break;
      case 31:  // extra_counter_track_uuids
      case 45:  // extra_double_counter_track_uuids
        break;
      case 2:   // thread_time_delta_us
      case 12:  // extra_counter_values
      case 17:  // thread_time_absolute_us
      case 46:  // extra_double_counter_values
        importer_.skip("counters that are attached to track events");
        break;
      default:
        importer_.skip("typed arguments of track events");
    }
  }
  if (!flows_.empty()) fields_.add_addresses("flow_ids", flows_);
  if (stack.number == 55) add_inline_stack(stack.bytes);
  if (stack.number == 56) state.add_callstack(stack.value, importer_, fields_);
}

void TrackEvents::note_time(const imported::Draft& event, imported::ThreadNumber writer_thread,
                            Sequence& sequence) {
  if (std::exchange(sequence.follows_loss, false) && sequence.latest_event_ns) {
    importer_.add_loss({.time_ns = event.time_ns, .thread = writer_thread, .writer = sequence.writer},
                       *sequence.latest_event_ns, {});
  }
  sequence.latest_event_ns = event.time_ns;
}

void TrackEvents::add(std::string_view track_event, std::optional<int64_t> time_ns, Sequence& sequence) {
  IncrementalState& state = sequence.state;
  Decoded event = {.track = state.default_track};
  fields_.clear();
  decode(track_event, state, event);
  if (event.own_time_us) time_ns = clocks_.convert(monotonic_clock, *event.own_time_us * 1000);
  if (!time_ns) return importer_.skip("track events with no time on the trace's clock");

  const Track& own_track = tracks_.find(state.default_track);
  const Track& track = event.track == state.default_track ? own_track : tracks_.find(event.track);
  const imported::ThreadNumber writer_thread = own_track.is_thread ? own_track.thread : state.thread;
  const bool is_of_writer = event.track == 0 && state.thread != 0;
  imported::Draft& draft = event.draft;
  draft.time_ns = *time_ns;
  draft.writer = sequence.writer;
  draft.track = is_of_writer ? imported::track_of(state.thread, "thread") : event.track;
  // An event on a process's track, or on one of no process, is still written by some thread.
  const imported::Threads::Thread& owner = importer_.threads[track.thread];
  const bool is_writers =
      writer_thread != 0 && !owner.tid && (!owner.pid || owner.pid == importer_.threads[writer_thread].pid);
  draft.thread = is_writers ? writer_thread : track.thread;
  note_time(draft, writer_thread, sequence);

  if (event.type == Decoded::legacy) return add_legacy(event, state);
  if (event.type == Decoded::counter) return add_counter(event, track, state);
  const bool is_scope = track.is_thread || is_of_writer;
  if (event.type == Decoded::slice_end) {
    draft.purpose = is_scope ? Purpose::span_end : Purpose::keyed_end;
  } else {
    if (event.type == Decoded::slice_begin)
      draft.purpose = is_scope ? Purpose::span_begin : Purpose::keyed_begin;
    if (event.name.empty()) event.name = track.name;
    if (!is_scope && !track.name.empty() && track.name != event.name) fields_.add_text("track", track.name);
  }
  draft.name = importer_.qualify(event.category, event.name);
  // weft's conversion writes each sample twice, and only the instant has its period.
  if (draft.name == timed_sample) importer_.drop_copies(other_sample);
  importer_.add(draft, fields_);
}

void TrackEvents::add_counter(Decoded& event, const Track& track, IncrementalState& state) {
  const bool is_real = event.counter_value.number == 44;
  fields_.clear();
  if (is_real || track.is_incremental) {
    double value = is_real ? event.counter_value.real() : static_cast<double>(event.counter_value.int64());
    if (track.is_incremental) value = state.counter_totals[event.track] += value;
    fields_.add_real("value", value * static_cast<double>(track.multiplier));
  } else {
    fields_.add_signed("value", static_cast<int64_t>(event.counter_value.value * track.multiplier));
  }
  event.draft.purpose = Purpose::counter;
  event.draft.name = importer_.qualify(event.category, track.name.empty() ? event.name : track.name);
  importer_.add(event.draft, fields_);
}

void TrackEvents::add_legacy(Decoded& event, const IncrementalState& state) {
  imported::PhasedEvent phased = {.phase = 'i', .draft = event.draft};
  std::optional<int64_t> pid, tid;
  std::string id;
  for (const WireField& field : Message(event.legacy_event)) {
    if (field.number == 1 && event.name.empty()) event.name = state.find(Interned::event_names, field.value);
    if (field.number == 2) phased.phase = static_cast<char>(field.value);
    if (field.number == 3) phased.duration_ns = static_cast<int64_t>(field.value * 1000);
    if (field.number == 6 || field.number == 10 || field.number == 11) id = fmt::format("{:#x}", field.value);
    if (field.number == 7) phased.id_scope = field.bytes;
    if (field.number == 10) phased.is_id_local = true;
    if (field.number == 18) pid = field.int32();
    if (field.number == 19 && field.int32() >= 0) tid = field.int32();
  }
  if (pid || tid) {
    phased.draft.thread =
        importer_.threads.of_program(pid ? pid : importer_.threads[phased.draft.thread].pid, tid);
    phased.draft.track = imported::track_of(phased.draft.thread, "thread");
  }
  phased.id = id;
  phased.has_name = !event.name.empty();
  phased.draft.name = importer_.qualify(event.category, event.name);
  imported::add_phased_event(importer_, phased, fields_);
}

void TrackEvents::add_sample(std::string_view perf_sample, int64_t time_ns, Sequence& sequence) {
  constexpr uint64_t kernel_mode = 1;
  imported::Draft draft = {.time_ns = time_ns, .writer = sequence.writer};
  std::optional<int64_t> pid, tid;
  uint64_t stack = 0, mode = 0, lost = 0;
  for (const WireField& field : Message(perf_sample)) {
    if (field.number == 1) draft.cpu = field.int32();
    if (field.number == 2) pid = field.int32();
    if (field.number == 3) tid = field.int32();
    if (field.number == 4) stack = field.value;
    if (field.number == 5) mode = field.value;
    if (field.number == 17) lost = field.value;
    if (field.number == 18) return importer_.skip("samples that the profiler did not unwind");
    if (field.number == 19) return;  // producer_event
  }
  if (lost != 0) return importer_.add_loss(draft, time_ns, lost);
  note_time(draft, 0, sequence);
  draft.thread = importer_.threads.of_program(pid, tid);
  const std::optional<uint64_t> period_ns = sequence.state.sample_period_ns;
  draft.name = period_ns ? timed_sample : other_sample;
  fields_.clear();
  if (period_ns) fields_.add_unsigned("period_ns", *period_ns);
  if (mode != 0) fields_.add_flag("in_kernel", mode == kernel_mode);
  sequence.state.add_callstack(stack, importer_, fields_);
  importer_.add(draft, fields_);
}

}  // namespace weft::perfetto
