#include "capture/tracefs/record_writer.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "capture/stacks/stack_fields.hpp"

namespace weft::capture {

RecordWriter::RecordWriter(const Tracefs& tracefs, ThreadWatcher& threads, ctf_writer::TraceWriter& trace,
                           ctf_writer::EventSink& sink)
    : threads_(threads), sink_(sink), printing_files_(tracefs, trace) {}

void RecordWriter::add_event(KernelEvent event, const std::vector<KernelState>& states) {
  RecordConverter converter(event.format, states);
  const ctf_writer::EventId id = sink_.declare(converter.layout());
  auto kind = std::make_unique<Kind>(Kind{std::move(event), std::move(converter), id});
  const ftrace::EventFormat& format = kind->event.format;
  kind->thread_name = format.full_name() == "sched:sched_switch" ? format.find("prev_comm") : nullptr;
  if (format.full_name() == "sched:sched_switch") kind->other_thread = format.find("next_pid");
  if (format.full_name().starts_with("sched:sched_wak")) kind->other_thread = format.find("pid");
  kind->symbols = symbol_fields(format);
  if (threads_.translates_ids()) kind->thread_ids = thread_id_fields(format);
  keep(std::move(kind));
}

void RecordWriter::add_interrupt_stacks(KernelEvent event) {
  ctf_writer::EventLayout layout = {.name = "stack:interrupt"};
  add_stack_fields(layout.context, "callstack_kernel");
  RecordConverter converter(event.format, {});
  auto kind = std::make_unique<Kind>(Kind{std::move(event), std::move(converter), sink_.declare(layout)});
  kind->is_format_stored = true;
  kind->frame_count = kind->event.format.find("size");
  kind->frames = kind->event.format.find("caller");
  if (kind->frame_count != nullptr && kind->frames != nullptr) keep(std::move(kind));
}

void RecordWriter::keep(std::unique_ptr<Kind> kind) {
  const ftrace::EventFormat& format = kind->event.format;
  kind->thread = format.find("common_pid");
  if (format.id >= kinds_by_kernel_id_.size()) kinds_by_kernel_id_.resize(format.id + 1);
  kinds_by_kernel_id_[format.id] = std::move(kind);
}

bool RecordWriter::drain(CpuBuffer& buffer, uint64_t horizon_ns, size_t max_pages) {
  current_ = {};
  const uint64_t first_ns = threads_.exec_ns();
  const bool is_done = buffer.read(horizon_ns, max_pages, [&](uint64_t time_ns, ftrace::Bytes record) {
    if (time_ns >= first_ns) write(buffer.cpu(), time_ns, record);
  });
  write_losses(buffer);
  return is_done;
}

bool RecordWriter::drain(std::vector<CpuBuffer>& buffers, uint64_t horizon_ns, size_t max_pages,
                         FunctionGraph& graph) {
  bool is_done = true;
  for (CpuBuffer& buffer : buffers) {
    std::vector<HeldRecord> fresh;
    is_done &= buffer.read(horizon_ns, max_pages, [&](uint64_t time_ns, ftrace::Bytes record) {
      fresh.push_back({time_ns, buffer.cpu(), static_cast<uint32_t>(record.size()), held_bytes_.size()});
      held_bytes_.insert(held_bytes_.end(), record.begin(), record.end());
    });
    horizon_ns = std::min(horizon_ns, buffer.read_until_ns());
    const std::vector<HeldRecord> earlier = std::exchange(held_, {});
    std::ranges::merge(earlier, fresh, std::back_inserter(held_), {}, &HeldRecord::time_ns,
                       &HeldRecord::time_ns);
  }
  current_ = {};
  std::vector<std::byte> later_bytes;
  size_t later_count = 0;
  for (const HeldRecord held : held_) {
    const ftrace::Bytes record(held_bytes_.data() + held.offset, held.size);
    if (held.time_ns > horizon_ns) {
      held_[later_count++] = {held.time_ns, held.cpu, held.size, later_bytes.size()};
      later_bytes.insert(later_bytes.end(), record.begin(), record.end());
    } else if (held.time_ns >= threads_.exec_ns() && graph.keeps(held.cpu, record)) {
      if (current_.origin.cpu != held.cpu) current_ = {};
      write(held.cpu, held.time_ns, record);
    }
  }
  held_.resize(later_count);
  held_bytes_.assign(later_bytes.begin(), later_bytes.end());
  for (CpuBuffer& buffer : buffers) write_losses(buffer);
  return is_done;
}

void RecordWriter::write_losses(CpuBuffer& buffer) {
  for (const CpuBuffer::Gap& gap : buffer.take_gaps()) {
    sink_.add_loss({{.cpu = buffer.cpu()}, gap.begin_ns + shift_ns_, gap.end_ns + shift_ns_, gap.count});
  }
}

void RecordWriter::write(uint32_t cpu, uint64_t time_ns, ftrace::Bytes record) {
  const size_t kernel_id = record.size() >= sizeof(uint16_t) ? load<uint16_t>(record.data()) : SIZE_MAX;
  Kind* const kind = kernel_id < kinds_by_kernel_id_.size() ? kinds_by_kernel_id_[kernel_id].get() : nullptr;
  // An unknown record means that another program has enabled an event in our instance.
  if (kind == nullptr || kind->thread == nullptr) return;
  if (!std::exchange(kind->is_format_stored, true)) printing_files_.add_format(kind->event);

  const auto host_tid = static_cast<uint32_t>(kind->thread->read_integer(record, {}));
  if (host_tid != current_host_tid_ || time_ns >= current_.until_ns) {
    current_host_tid_ = host_tid;
    current_ = threads_.identify(host_tid, time_ns);
    current_.origin.cpu = cpu;
    if (host_tid == 0) current_.origin.set_thread_name(fmt::format("swapper/{}", cpu));
  }
  if (current_.membership == ThreadTable::bystander && kind->thread_name != nullptr) {
    current_.origin.set_thread_name(ftrace::as_text(kind->thread_name->locate(record, {})));
  }
  if (threads_.has_exclusions() && is_excluded(*kind, cpu, time_ns, record)) return;
  if (kind->frames != nullptr) return write_stack(*kind, time_ns, record);
  for (const ftrace::Field& field : kind->symbols)
    printing_files_.add_address(field.read_integer(record, {}));
  if (!kind->thread_ids.empty()) record = translate_ids(*kind, time_ns, record);

  const ftrace::Bytes bytes = kind->converter.convert(record, converted_);
  if (bytes.size() > ctf_writer::max_event_bytes) {
    sink_.add_loss({current_.origin, time_ns + shift_ns_, time_ns + shift_ns_, 1});
    return;
  }
  std::copy(bytes.begin(), bytes.end(),
            sink_.add_event(current_.origin, time_ns + shift_ns_, kind->id, bytes.size()));
}

/// The kernel keeps a switch or a wake-up if either party is followed. This keeps it if either is a member.
bool RecordWriter::is_excluded(const Kind& kind, uint32_t cpu, uint64_t time_ns, ftrace::Bytes record) {
  if (cpu >= was_excluded_on_cpu_.size()) was_excluded_on_cpu_.resize(cpu + 1);
  // A stack belongs to the event before it.
  if (kind.frames != nullptr) return was_excluded_on_cpu_[cpu];
  ThreadTable::Membership other = ThreadTable::bystander;
  if (kind.other_thread != nullptr && current_.membership != ThreadTable::member) {
    const auto host_tid = static_cast<uint32_t>(kind.other_thread->read_integer(record, {}));
    other = threads_.identify(host_tid, time_ns).membership;
  }
  const bool is_dropped = other != ThreadTable::member &&
                          (current_.membership == ThreadTable::excluded || other == ThreadTable::excluded);
  was_excluded_on_cpu_[cpu] = is_dropped;
  return is_dropped;
}

/// The format gives the array a length, but the record has as many frames as it counts.
void RecordWriter::write_stack(const Kind& kind, uint64_t time_ns, ftrace::Bytes record) {
  const ftrace::Bytes rest = record.subspan(std::min<size_t>(kind.frames->offset, record.size()));
  const size_t count =
      std::min<size_t>(kind.frame_count->read_integer(record, {}), rest.size() / sizeof(uint64_t));
  const StackFields stack = {rest.first(count * sizeof(uint64_t))};
  // A return address is named by the call before it.
  for (size_t index = 0; index < count; ++index)
    printing_files_.add_address(load<uint64_t>(&rest[index * sizeof(uint64_t)]) - (index != 0 ? 1 : 0));
  stack.write(sink_.add_event(current_.origin, time_ns + shift_ns_, kind.id, stack.size()));
}

/// Puts fields such as next_pid in the terms of our pid namespace, so that they match the events' own ids. A
/// thread that has no id here keeps the host's, negated.
ftrace::Bytes RecordWriter::translate_ids(const Kind& kind, uint64_t time_ns, ftrace::Bytes record) {
  translated_.assign(record.begin(), record.end());
  for (const ftrace::Field& field : kind.thread_ids) {
    const auto host_tid = static_cast<pid_t>(field.read_integer(record, {}));
    if (host_tid <= 0) continue;
    const auto tid = static_cast<pid_t>(threads_.identify(host_tid, time_ns).origin.tid);
    store(translated_.data() + field.offset, tid != 0 ? tid : -host_tid);
  }
  return translated_;
}

}  // namespace weft::capture
