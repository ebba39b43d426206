#include "capture/keep/last_events.hpp"

#include <unordered_set>

namespace weft::capture {
namespace {

constexpr size_t max_remembered_threads = 1 << 16;
/// The other places are the events' uses.
constexpr uint8_t arrival_place = EventKind::plain;
/// The bits of the kernel's prev_state that a thread has as it leaves its CPU for good.
constexpr int64_t dead_states = 0x70;

}  // namespace

std::array<LastEvents::Subject, 2> LastEvents::subjects_of(const HeldEvent& event) {
  const EventKind& kind = event.kind;
  const uint32_t cpu = event.run.origin.cpu;
  if (cpu >= cpus_.size()) cpus_.resize(cpu + 1);
  const int64_t tid = kind.thread ? event.read(kind.thread) : event.run.origin.tid;
  switch (kind.use) {
    case EventKind::cpu_switch:
      return {Subject{tid, false, (event.read(kind.state) & dead_states) != 0},
              {event.read(kind.next_thread), true}};
    case EventKind::own_switch:
      return {Subject{tid, event.read(kind.is_out) == 0, event.read(kind.has_ended) != 0}};
    case EventKind::waking:
      return {Subject{cpus_[cpu].second = tid}};
    case EventKind::interrupt_stack:
      return {Subject{kind.thread ? tid : cpus_[cpu].second}};
    default:
      return {Subject{tid}};
  }
}

void LastEvents::see(const HeldEvent& event, const std::array<Subject, 2>& subjects, bool is_written) {
  ++serial_;
  const EventKind& kind = event.kind;
  const int64_t leaving_tid = kind.use == EventKind::cpu_switch ? subjects[0].tid : 0;
  if (kind.use == EventKind::cpu_switch)
    replace(cpus_[event.run.origin.cpu].first, kind.use, event, leaving_tid, is_written);
  marks_recorded_threads_ |=
      kind.use == EventKind::wait_stack || (kind.use == EventKind::cpu_switch && kind.is_of_recorded_thread);
  for (const Subject& subject : subjects) {
    if (subject.tid == 0) continue;
    Thread& thread = threads_[subject.tid];
    thread.is_in_trace |= is_written;
    thread.has_left_cpu |= subject.tid == leaving_tid;
    thread.is_recorded |= kind.is_of_recorded_thread && &subject == subjects.data();
    if (subject.is_arriving) thread.arrived_ns = event.time_ns;
    if (subject.is_arriving || kind.use == EventKind::birth) thread.has_ended = false;
    if (subject.has_ended) {
      thread.has_ended = true;
      // Once the trace has its end, nothing else is owed.
      thread.is_in_trace &= !is_written;
      ++ended_count_;
    }
    replace(thread, subject.is_arriving ? arrival_place : uint8_t{kind.use}, event, leaving_tid, is_written);
  }
}

bool LastEvents::is_bystander(int64_t tid) const {
  const Thread* const thread = threads_.find(tid);
  return marks_recorded_threads_ && thread != nullptr && thread->has_left_cpu && !thread->is_recorded;
}

/// Two sinks can have the same events, of which a reader heeds only one's, so each has places of its own.
void LastEvents::replace(Thread& thread, uint8_t place, const HeldEvent& event, int64_t leaving_tid,
                         bool is_written) const {
  auto copy = std::ranges::find_if(
      thread.copies, [&](const Copy& each) { return each.place == place && each.sink == event.source.sink; });
  if (copy == thread.copies.end()) {
    if (is_written) return;
    copy = thread.copies.insert(copy, {event.source.sink, place});
  }
  if (event.time_ns < copy->time_ns) return;
  copy->time_ns = event.time_ns;
  copy->serial = is_written ? 0 : serial_;
  if (is_written) return;
  copy->leaving_tid = leaving_tid;
  copy->origin = event.run.origin;
  copy->id = event.id;
  copy->bytes.assign(reinterpret_cast<const char*>(event.bytes), event.size_bytes);
}

/// A thread's end is owed if the trace has the thread, or will have it through another's last switch.
void LastEvents::forget_ended() {
  std::unordered_set<int64_t> named;
  const auto look_at = [&](const Thread& thread) {
    for (const Copy& copy : thread.copies) {
      if (copy.serial != 0) named.insert(copy.leaving_tid);
    }
  };
  for (const auto& [last_switch, woken] : cpus_) look_at(last_switch);
  for (auto& [tid, thread] : threads_) {
    if (!thread.has_ended) {
      look_at(thread);
    } else {
      std::erase_if(thread.copies, [](const Copy& copy) {
        return copy.place != EventKind::cpu_switch && copy.place != EventKind::own_switch;
      });
    }
  }
  threads_.erase_if([&](const auto& entry) {
    return entry.second.has_ended && !entry.second.is_in_trace && !named.contains(entry.first);
  });
  ended_count_ = 0;
}

bool LastEvents::tidy() {
  if (ended_count_ > threads_.size() / 2) forget_ended();
  if (threads_.size() <= max_remembered_threads) return false;
  // Nothing reports the end of a bystander.
  threads_.erase_if([](const auto& entry) { return !entry.second.is_recorded && !entry.second.is_in_trace; });
  return threads_.size() > max_remembered_threads / 2;
}

void LastEvents::take(const std::function<void(const Copy&)>& visit) {
  forget_ended();
  std::vector<Copy> copies;
  const auto take_from = [&](Thread& thread) {
    for (Copy& copy : thread.copies) {
      const bool is_over = copy.place >= EventKind::waking && copy.time_ns < thread.arrived_ns;
      if (copy.serial == 0 || is_over) continue;
      thread.is_in_trace = true;
      copies.push_back(std::move(copy));
    }
    thread.copies.clear();
  };
  for (auto& [tid, thread] : threads_) take_from(thread);
  for (auto& [last_switch, woken] : cpus_) take_from(last_switch);
  const bool is_crowded = threads_.size() > max_remembered_threads / 2;
  threads_.erase_if([&](const auto& entry) { return entry.second.has_ended || is_crowded; });

  std::ranges::sort(copies, {}, [](const Copy& copy) { return std::pair(copy.time_ns, copy.serial); });
  uint64_t last_serial = 0;
  for (const Copy& copy : copies) {
    if (std::exchange(last_serial, copy.serial) != copy.serial) visit(copy);
  }
}

}  // namespace weft::capture
