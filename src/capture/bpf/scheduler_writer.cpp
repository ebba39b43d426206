#include "capture/bpf/scheduler_writer.hpp"

#include "capture/bpf/throttle_times.hpp"
#include "capture/quotas/quota_events.hpp"

namespace weft::capture {
namespace {

using ctf_writer::EventLayout;
using ctf_writer::FieldLayout;

// ftrace's common_flags.
constexpr uint8_t interrupts_off_flag = 0x01, hard_interrupt_flag = 0x08, soft_interrupt_flag = 0x10;
/// The programs do not look at a bystander's.
constexpr uint16_t bystander_state = 0x1;

FieldLayout signed_field(std::string name, uint8_t size) {
  return {.name = std::move(name), .number = ctf_writer::Number::signed_integer, .size = size};
}

FieldLayout text_field(std::string name) { return {std::move(name), ctf_writer::Shape::string}; }

FieldLayout boolean_field(std::string name) {
  return {.name = std::move(name), .number = ctf_writer::Number::boolean, .size = 1};
}

/// Its thread is the one that leaves, which the fields name.
EventLayout switch_layout() {
  return {.name = "sched:sched_switch",
          .context = {{.name = "common_flags", .size = 1}, signed_field("pid", 4)},
          .fields = {text_field("prev_comm"), signed_field("prev_pid", 4), signed_field("prev_prio", 2),
                     signed_field("prev_state", 2), text_field("next_comm"), signed_field("next_pid", 4),
                     signed_field("next_prio", 2)}};
}
constexpr size_t switch_number_bytes = 1 + 4 + (4 + 2 + 2) + (4 + 2);

EventLayout bystander_switch_layout() {
  EventLayout layout = switch_layout();
  layout.context.push_back({.name = "held_ns", .size = 4});
  return layout;
}

std::vector<FieldLayout> thread_contexts() {
  return {{.name = "common_flags", .size = 1},
          signed_field("pid", 4),
          signed_field("tid", 4),
          text_field("procname")};
}
constexpr size_t thread_number_bytes = 1 + 4 + 4;

EventLayout wakeup_layout(const char* name) {
  EventLayout layout = {.name = name,
                        .context = thread_contexts(),
                        .fields = {text_field("comm"), signed_field("pid", 4), signed_field("prio", 2),
                                   signed_field("target_cpu", 2)}};
  layout.context.push_back(boolean_field("by_signal"));
  return layout;
}
constexpr size_t wakeup_number_bytes = thread_number_bytes + 1 + (4 + 2 + 2);

/// A thread's name, which is written in one move and then cut.
class TaskName {
 public:
  explicit TaskName(const char (&name)[WEFT_NAME_BYTES])
      : name_(name), length_(::strnlen(name, sizeof name - 1)) {}

  size_t size() const { return length_ + 1; }
  /// The sink leaves slack after every event.
  std::byte* write(std::byte* to) const {
    std::memcpy(to, name_, WEFT_NAME_BYTES);
    return store(to + length_, '\0');
  }

 private:
  const char* name_;
  size_t length_;
};

}  // namespace

SchedulerWriter::SchedulerWriter(ctf_writer::EventSink& sink)
    : sink_(sink),
      losses_(sink),
      bystander_switch_id_(sink.declare(bystander_switch_layout())),
      waking_id_(sink.declare(wakeup_layout("sched:sched_waking"))),
      wakeup_new_id_(sink.declare(wakeup_layout("sched:sched_wakeup_new"))),
      exec_id_(sink.declare(
          {.name = "sched:sched_process_exec",
           .context = thread_contexts(),
           .fields = {text_field("filename"), signed_field("pid", 4), signed_field("old_pid", 4)}})) {
  own_switch_id(0);
}

ctf_writer::EventId SchedulerWriter::own_switch_id(unsigned shape) {
  std::optional<ctf_writer::EventId>& id = own_switch_ids_[shape];
  if (!id) [[unlikely]] {
    EventLayout layout = switch_layout();
    add_wait_fields(layout.context, shape);
    id = sink_.declare(layout);
  }
  return *id;
}

void SchedulerWriter::write(std::span<const std::byte> record) {
  // The kernel aligns every record.
  const auto& header = *reinterpret_cast<const record_header*>(record.data());
  losses_.see(header.cpu, header.lost_count, header.time_ns);
  if (header.kind == RECORD_SWITCH) return write_switch(reinterpret_cast<const switch_record&>(header));
  if (header.kind == RECORD_EXEC) return write_exec(reinterpret_cast<const exec_record&>(header));
  if (header.kind == RECORD_THROTTLE_BEGIN || header.kind == RECORD_THROTTLE_END)
    return write_throttle(reinterpret_cast<const throttle_record&>(header));
  write_wakeup(reinterpret_cast<const wake_record&>(header));
}

std::byte* SchedulerWriter::add_event(const record_header& header, ctf_writer::EventId id, size_t size) {
  return sink_.add_event({.cpu = header.cpu}, header.time_ns + shift_ns_, id, size);
}

void SchedulerWriter::write_switch(const switch_record& record) {
  const uint8_t flags = record.header.flags;
  const bool is_recorded = (flags & FLAG_RECORDED) != 0;
  const unsigned shape = is_recorded ? shape_of(record.wait) : 0;
  const TaskName prev(record.prev_name), next(record.next_name);
  const size_t size =
      switch_number_bytes + prev.size() + next.size() + (is_recorded ? wait_size(shape) : sizeof(uint32_t));
  std::byte* out = add_event(record.header, is_recorded ? own_switch_id(shape) : bystander_switch_id_, size);
  out = store(store(out, interrupts_off_flag), record.prev_pid);
  uint16_t state = record.prev_tid == 0 ? 0 : bystander_state;
  if (is_recorded) {
    out = write_wait(out, record.wait);
    state = reported_state(record.wait, (flags & FLAG_PREEMPTED) != 0);
  } else {
    const uint64_t held_ns = std::clamp<uint64_t>(record.held_ns, 1, UINT32_MAX);
    out = store(out, static_cast<uint32_t>((flags & FLAG_AFTER_OTHERS) != 0 ? held_ns : 0));
  }
  out = store(store(store(prev.write(out), record.prev_tid), record.prev_priority), state);
  store(store(next.write(out), record.next_tid), record.next_priority);
}

void SchedulerWriter::write_wakeup(const wake_record& record) {
  const uint8_t flags = record.header.flags;
  const TaskName waker(record.waker_name), woken(record.name);
  std::byte* out = add_event(record.header, record.header.kind == RECORD_WAKING ? waking_id_ : wakeup_new_id_,
                             wakeup_number_bytes + waker.size() + woken.size());
  out = store(out, static_cast<uint8_t>(interrupts_off_flag |
                                        ((flags & FLAG_HARD_INTERRUPT) != 0 ? hard_interrupt_flag : 0) |
                                        ((flags & FLAG_SOFT_INTERRUPT) != 0 ? soft_interrupt_flag : 0)));
  out = waker.write(store(store(out, record.waker_pid), record.waker_tid));
  out = woken.write(store(out, (flags & FLAG_BY_SIGNAL) != 0));
  store(store(store(out, record.tid), record.priority), record.last_cpu);
}

void SchedulerWriter::write_exec(const exec_record& record) {
  const TaskName name(record.name);
  const size_t path_length = ::strnlen(record.path, sizeof record.path);
  std::byte* out = add_event(record.header, exec_id_,
                             thread_number_bytes + name.size() + path_length + 1 + 2 * sizeof(pid_t));
  out = name.write(store(store(store(out, uint8_t{0}), record.pid), record.pid));
  std::memcpy(out, record.path, path_length);
  store(store(store(out + path_length, '\0'), record.pid), record.old_tid);
}

void SchedulerWriter::write_throttle(const throttle_record& record) {
  if (!throttled_id_) throttled_id_ = sink_.declare(throttled_layout());
  const uint64_t now_ns = record.header.time_ns;
  const ThrottledTime time =
      record.header.kind == RECORD_THROTTLE_END
          ? throttled_time_of(record)
          : ThrottledTime{now_ns, std::max<uint64_t>(record.next_refill_ns, now_ns + 1)};
  const std::string cgroup =
      join_path({record.path, std::min<size_t>(record.path_size, sizeof record.path)}, record.path_state);
  std::byte* out =
      add_event(record.header, *throttled_id_, quota_fields_size(cgroup) + sizeof record.tid + sizeof time);
  out = store(write_quota_fields(out, cgroup, {record.quota_ns, record.period_ns}), record.tid);
  store(store(out, time.begin_ns - now_ns), time.end_ns - now_ns);
}

void SchedulerWriter::write_membership(const process_record& record) {
  const ctf_writer::EventId id = sink_.declare(
      {.name = "weft:cgroup", .fields = {signed_field("tid", 4), boolean_field("has_entered")}});
  store(store(add_event(record.header, id, sizeof record.tid + sizeof(bool)), record.tid),
        record.header.kind == RECORD_FOLLOWED);
}

}  // namespace weft::capture
