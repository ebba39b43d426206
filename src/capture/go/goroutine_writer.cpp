#include "capture/go/goroutine_writer.hpp"

#include "capture/kernel_clock.hpp"
#include "capture/stacks/stack_fields.hpp"
#include "unwind/stack_record.hpp"

namespace weft::capture {
namespace {

ctf_writer::EventLayout goroutine_layout(const char* name, bool has_stack,
                                         std::initializer_list<const char*> numbers) {
  ctf_writer::EventLayout layout = {.name = name, .fields = {{"goroutine"}}};
  if (has_stack) add_stack_fields(layout.context, "callstack_user");
  for (const char* number : numbers) layout.fields.push_back({number});
  return layout;
}

}  // namespace

void GoroutineWriter::write(const goroutine_record& record) {
  if (sink_ == nullptr) {
    sink_ = &output_.open_sink("goroutines", plan_);
    state_ids_[GOROUTINE_RUNNING] =
        sink_->declare(goroutine_layout("go:running", false, {"duration_ns", "ended_ns", "thread_id"}));
    state_ids_[GOROUTINE_RUNNABLE] =
        sink_->declare(goroutine_layout("go:runnable", false, {"duration_ns", "ended_ns", "thread_id"}));
    state_ids_[GOROUTINE_WAITING] =
        sink_->declare(goroutine_layout("go:waiting", true, {"duration_ns", "ended_ns"}));
    state_ids_[GOROUTINE_STOPPED] =
        sink_->declare(goroutine_layout("go:stopped", false, {"duration_ns", "ended_ns"}));
    wake_id_ = sink_->declare(goroutine_layout("go:wake", true, {"waker"}));
  }
  const goroutine& subject = record.goroutine;
  const bool is_wake = record.header.kind == RECORD_GOROUTINE_WAKE;
  if (!is_wake && (subject.state == GOROUTINE_NONE || subject.state >= GOROUTINE_LOCKED)) return;
  const bool has_stack = is_wake || subject.state == GOROUTINE_WAITING;

  uint64_t frames[WEFT_GO_FRAMES];
  const size_t count =
      has_stack ? std::min<size_t>({subject.stack.frame_count, WEFT_GO_FRAMES, plan_.contexts.stack_depth})
                : 0;
  for (size_t index = 0; index < count; ++index) frames[index] = record.text + subject.stack.frames[index];
  const bool is_cut = subject.stack.is_cut != 0 || count < subject.stack.frame_count;
  const StackFields stack = {std::as_bytes(std::span(frames, count)),
                             is_cut ? unwind::stack_cut : uint8_t{0}};

  const uint64_t numbers[] = {subject.id, is_wake ? record.waker_id : record.until_ns - subject.since_ns,
                              record.header.time_ns - record.until_ns, static_cast<uint32_t>(subject.tid)};
  const size_t number_bytes = (is_wake                                           ? 2
                               : has_stack || subject.state == GOROUTINE_STOPPED ? 3
                                                                                 : 4) *
                              sizeof(uint64_t);
  ctf_writer::Origin origin = {static_cast<uint32_t>(record.pid), static_cast<uint32_t>(record.tid),
                               record.header.cpu};
  origin.set_thread_name({record.name, sizeof record.name});
  std::byte* const out = sink_->add_event(origin, record.header.time_ns + time_namespace_shift_ns(),
                                          is_wake ? wake_id_ : state_ids_[subject.state],
                                          (has_stack ? stack.size() : 0) + number_bytes);
  std::memcpy(has_stack ? stack.write(out) : out, numbers, number_bytes);
}

}  // namespace weft::capture
