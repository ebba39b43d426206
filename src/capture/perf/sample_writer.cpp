#include "capture/perf/sample_writer.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "capture/perf/sample_events.hpp"
#include "capture/probes/decoder.hpp"
#include "capture/tracefs/pid_namespace.hpp"

namespace weft::capture {
namespace {

using ctf_writer::Number;

std::optional<ftrace::Field> field_of(const ftrace::EventFormat& format, std::string_view name) {
  const ftrace::Field* const field = format.find(name);
  return field != nullptr ? std::optional(*field) : std::nullopt;
}

bool has_user_stack(const PerfKind& kind) {
  return (kind.attributes.sample_type & PERF_SAMPLE_STACK_USER) != 0;
}

bool is_in_kernel(const SampleHead& head) {
  return (head.header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
}

ctf_writer::EventLayout software_layout(PerfKind::Source source) {
  const auto boolean = [](const char* name) {
    return ctf_writer::FieldLayout{.name = name, .number = Number::boolean, .size = 1};
  };
  if (source == PerfKind::own_switch)
    return {.name = "cpu:switch",
            .fields = {boolean("is_out"), boolean("is_preempted"), boolean("has_ended")}};
  return source == PerfKind::clock ? clock_sample_layout() : page_fault_layout();
}

/// What a record of a switch ends with.
struct SwitchTail {
  uint32_t pid, tid;
  uint64_t time_ns;
};

bool is_switch(uint32_t type) {
  return type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE || type == PERF_RECORD_EXIT;
}

SwitchTail tail_of(std::span<const std::byte> record) {
  return load<SwitchTail>(record.last(sizeof(SwitchTail)).data());
}

}  // namespace

SampleWriter::SampleWriter(PerfChannel& channel, const SampleTools& tools)
    : channel_(channel),
      contexts_(channel.plan().contexts),
      tools_(tools),
      sink_(tools.output.open_sink("perf", channel.plan())),
      is_contained_(!is_in_host_pid_namespace()),
      cpus_(channel.rings().back().cpu() + 1, {.latest_ns = kernel_clock_ns()}) {
  for (PerfKind& kind : channel.kinds()) {
    if (kind.source != PerfKind::switch_out) declare(kind);
  }
}

void SampleWriter::declare(PerfKind& kind) {
  ctf_writer::EventLayout layout = software_layout(kind.source);
  if (kind.source == PerfKind::tracepoint) {
    const ftrace::EventFormat& format = kind.event.selected.event.format;
    layout = kind.converter.emplace(format, contexts_.states).layout();
    layout.role = kind.event.role;
    kind.host_tid = field_of(format, "common_pid");
    kind.preempt_count = field_of(format, "common_preempt_count");
    const bool is_delivered_twice = kind.event.is_delivered_twice ||
                                    format.full_name().starts_with("sched:sched_wak") ||
                                    format.full_name().starts_with("sched:sched_stat_");
    if (is_delivered_twice && !tools_.is_whole_system) kind.subject = field_of(format, "pid");
    if (kind.event.has_message) kind.symbols = symbol_fields(format);
    if (is_contained_) kind.thread_ids = thread_id_fields(format);
  }
  for (const ctf_writer::FieldLayout& field : layout.context) kind.own_context_bytes += field.size;
  if (kind.event.probes) {
    probes_ = kind.event.probes->decoder;
    if (kind.event.probes->is_silent || !probe_ids_.empty()) return;
    probe_ids_.resize(probes_->layout_count());
    for (const size_t usual : probes_->usual_layouts()) probe_id(kind, usual);
    return;
  }
  kind.id = declare_with_contexts(kind, std::move(layout));
  if (kind.source == PerfKind::own_switch) switch_id_ = *kind.id;
}

ctf_writer::EventId SampleWriter::declare_with_contexts(const PerfKind& kind,
                                                        ctf_writer::EventLayout layout) {
  channel_.counters().add_fields(layout.context);
  if (kind.kernel_depth != 0) add_stack_fields(layout.context, "callstack_kernel");
  if (has_user_stack(kind)) add_stack_fields(layout.context, "callstack_user");
  return sink_.declare(layout);
}

ctf_writer::EventId SampleWriter::probe_id(const PerfKind& kind, size_t layout) {
  std::optional<ctf_writer::EventId>& id = probe_ids_[layout];
  if (!id) {
    ctf_writer::EventLayout own = probes_->layout(layout);
    const std::vector<ctf_writer::FieldLayout>& common = kind.converter->layout().context;
    own.context.insert(own.context.begin(), common.begin(), common.end());
    id = declare_with_contexts(kind, std::move(own));
  }
  return *id;
}

uint64_t SampleWriter::time_of(std::span<const std::byte> record) {
  const uint32_t type = load<perf_event_header>(record.data()).type;
  if (is_switch(type)) return tail_of(record).time_ns;
  return type == PERF_RECORD_SAMPLE ? load<SampleHead>(record.data()).time_ns : 0;
}

void SampleWriter::write(uint32_t cpu, std::span<const std::byte> record) {
  const uint32_t type = load<perf_event_header>(record.data()).type;
  if (is_switch(type)) return write_switch(cpu, record);
  if (type == PERF_RECORD_LOST) cpus_[cpu].unreported_count += load<uint64_t>(record.data() + 16);
  if (type == PERF_RECORD_THROTTLE) {
    tools_.output.warn(std::string("the kernel left out some samples, as they took too much of the CPU") +
                       (channel_.plan().is_for_explain ? "" : "; ask for fewer with --sample"));
  }
  PerfKind* const kind =
      type == PERF_RECORD_SAMPLE ? channel_.kind_of(load<SampleHead>(record.data()).id) : nullptr;
  if (kind == nullptr) return;
  parse_sample(record, kind->attributes, sample_);
  report_loss(cpu, sample_.head.time_ns);
  if (!kind->subject && tools_.processes.is_duplicate(sample_.head.tid, cpu, kind, sample_.head.id)) return;
  if (kind->source == PerfKind::switch_out) {
    counter_values(cpu, *kind);
  } else if (!is_second_delivery(cpus_[cpu], *kind)) {
    write_sample(cpu, *kind);
  }
}

void SampleWriter::write_switch(uint32_t cpu, std::span<const std::byte> record) {
  const SwitchTail tail = tail_of(record);
  const auto header = load<perf_event_header>(record.data());
  report_loss(cpu, tail.time_ns);
  const ctf_writer::Origin origin = tools_.processes.origin_of(tail.pid, tail.tid, cpu);
  if (origin.tid == 0) return;
  std::byte* const out = sink_.add_event(origin, tail.time_ns + shift_ns_, switch_id_, 3 * sizeof(bool));
  const bool has_ended = header.type == PERF_RECORD_EXIT;
  const bool is_out = has_ended || (header.misc & PERF_RECORD_MISC_SWITCH_OUT) != 0;
  store(store(store(out, is_out), (header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) != 0), has_ended);
}

void SampleWriter::report_loss(uint32_t cpu, uint64_t until_ns) {
  Cpu& state = cpus_[cpu];
  const uint64_t begin_ns = std::min(std::exchange(state.latest_ns, until_ns), until_ns);
  if (state.unreported_count == 0) return;
  if (probes_ != nullptr) probes_->lose();
  state.lost_count += state.unreported_count;
  sink_.add_loss(
      {{.cpu = cpu}, begin_ns + shift_ns_, until_ns + shift_ns_, std::exchange(state.unreported_count, 0)});
}

/// The scheduler delivers some events both to the running thread and to the thread that they are about.
bool SampleWriter::is_second_delivery(Cpu& cpu, const PerfKind& kind) const {
  if (!kind.subject || tools_.processes.space_of(sample_.head.pid) == nullptr) return false;
  const auto subject = static_cast<uint32_t>(kind.subject->read_integer(sample_.raw, {}));
  if (!is_contained_ && !tools_.processes.knows_thread(subject)) return false;
  const bool is_other_stream =
      std::exchange(cpu.last_stream_id, sample_.head.stream_id) != sample_.head.stream_id;
  if (is_other_stream && std::ranges::equal(sample_.raw, cpu.last_raw)) {
    cpu.last_raw.clear();
    return true;
  }
  cpu.last_raw.assign(sample_.raw.begin(), sample_.raw.end());
  return false;
}

void SampleWriter::write_sample(uint32_t cpu, PerfKind& kind) {
  const SampleHead& head = sample_.head;
  ctf_writer::Origin origin = tools_.processes.origin_of(head.pid, head.tid, cpu);
  const ftrace::Bytes bytes =
      kind.source == PerfKind::tracepoint ? tracepoint_fields(kind, origin) : software_fields();
  const ftrace::Bytes context = bytes.first(kind.own_context_bytes);
  if (!kind.event.probes)
    return write_event(kind, origin, *kind.id, {context, {}, bytes.subspan(context.size())});
  const auto write = [&](const ProbeDecoder::Event& event) {
    write_event(kind, origin, probe_id(kind, event.layout), {context, event.context, event.fields});
  };
  probes_->decode(kind.event, sample_.raw, {head.pid, cpu, head.ip}, std::ref(write));
}

void SampleWriter::write_event(const PerfKind& kind, const ctf_writer::Origin& origin, ctf_writer::EventId id,
                               const Parts& parts) {
  std::optional<StackFields> stacks[2];
  if (kind.kernel_depth != 0) {
    stacks[0] = tools_.kernel_stacks.convert(sample_.kernel_chain, kind.kernel_depth);
    // Only a sample or a probe in user code has nothing on its kernel stack. Some kernels lose a system
    // call's.
    const bool is_in_user_code = kind.source == PerfKind::tracepoint
                                     ? kind.event.probes && kind.event.probes->is_in_user_code
                                     : !is_in_kernel(sample_.head);
    if (stacks[0]->addresses.empty() && !is_in_user_code) stacks[0]->flags |= unwind::stack_cut;
  }
  if (has_user_stack(kind)) stacks[1] = user_stack(kind);
  const auto counters = std::as_bytes(counter_values(origin.cpu, kind));

  size_t size = parts.context.size() + parts.probe_context.size() + counters.size() + parts.fields.size();
  for (const auto& stack : stacks) size += stack ? stack->size() : 0;
  const uint64_t time_ns = sample_.head.time_ns + shift_ns_;
  if (size > ctf_writer::max_event_bytes) return sink_.add_loss({origin, time_ns, time_ns, 1});
  std::byte* out = sink_.add_event(origin, time_ns, id, size);
  // std::ranges::copy goes byte by byte in libstdc++ 12.
  for (const ftrace::Bytes part : {parts.context, parts.probe_context, counters})
    out = std::copy(part.begin(), part.end(), out);
  for (const auto& stack : stacks) out = stack ? stack->write(out) : out;
  std::copy(parts.fields.begin(), parts.fields.end(), out);
}

StackFields SampleWriter::user_stack(const PerfKind& kind) {
  if (sample_.user == Sample::no_user) return {};
  AddressSpace* const space = tools_.processes.space_of(sample_.head.pid);
  // A thread from outside that wakes one of ours.
  if (space == nullptr) return {.flags = unwind::stack_cut};
  const ThreadCopy copy = {.pid = sample_.head.pid,
                           .registers = sample_.registers,
                           .stack = sample_.stack,
                           .room_bytes = kind.attributes.sample_stack_user,
                           .frame_pointer_chain = sample_.user_chain,
                           .tid = sample_.head.tid,
                           .time_ns = sample_.head.time_ns};
  return tools_.unwinder.unwind(*space, copy, sample_.user == Sample::user_64 ? contexts_.stack_depth : 1);
}

std::span<const uint64_t> SampleWriter::counter_values(uint32_t cpu, const PerfKind& kind) {
  if (channel_.counters().empty()) return {};
  reading_.clear();
  // In an event about another thread, the values are that one's.
  const bool is_own = tools_.is_whole_system || tools_.processes.space_of(sample_.head.pid) != nullptr;
  for (size_t word = 0; is_own && word < sample_.group.size(); word += words_per_member(kind.attributes))
    reading_.push_back(sample_.group[word]);
  return channel_.counters().update(sample_.head.tid, cpu, tools_.is_whole_system, reading_);
}

ftrace::Bytes SampleWriter::software_fields() {
  const SampleHead& head = sample_.head;
  converted_.resize(std::max(converted_.size(), sizeof head));
  return {converted_.data(),
          store(store(store(converted_.data(), head.ip), sample_.period), is_in_kernel(head))};
}

ftrace::Bytes SampleWriter::tracepoint_fields(PerfKind& kind, ctf_writer::Origin& origin) {
  raw_.assign(sample_.raw.begin(), sample_.raw.end());
  const auto read = [&](const std::optional<ftrace::Field>& field) {
    return field ? field->read_integer(raw_, {}) : 0;
  };
  if (!std::exchange(kind.is_format_stored, true) && kind.event.has_message)
    tools_.printing_files->add_format(kind.event.selected.event);
  for (const ftrace::Field& field : kind.symbols)
    tools_.printing_files->add_address(field.read_integer(raw_, {}));
  if (origin.tid == 0)
    origin.set_thread_name(read(kind.host_tid) == 0 ? fmt::format("swapper/{}", origin.cpu) : "<...>");

  // Unlike tracefs, perf counts the tracer's own preempt_disable().
  if (const uint64_t count = read(kind.preempt_count); (count & 0x0f) != 0)
    store(raw_.data() + kind.preempt_count->offset, static_cast<uint8_t>(count - 1));
  if (is_contained_) {
    if (origin.tid != 0) tids_by_host_tid_[static_cast<uint32_t>(read(kind.host_tid))] = origin.tid;
    translate_ids(kind);
  }
  return kind.converter->convert(raw_, converted_);
}

/// As tracefs's events do, a field keeps the host's id, negated, of a thread that is not known to be ours.
void SampleWriter::translate_ids(const PerfKind& kind) {
  for (const ftrace::Field& field : kind.thread_ids) {
    const auto host_tid = static_cast<pid_t>(field.read_integer(raw_, {}));
    if (host_tid <= 0) continue;
    const auto found = tids_by_host_tid_.find(host_tid);
    const bool is_ours = found != tids_by_host_tid_.end() && tools_.processes.knows_thread(found->second);
    store(raw_.data() + field.offset, is_ours ? static_cast<pid_t>(found->second) : -host_tid);
  }
}

void SampleWriter::forget_thread(uint32_t tid) {
  channel_.counters().forget_thread(tid);
  constexpr size_t many = 65'536;
  if (tids_by_host_tid_.size() % many == many - 1) {
    std::erase_if(tids_by_host_tid_,
                  [&](const auto& entry) { return !tools_.processes.knows_thread(entry.second); });
  }
}

void SampleWriter::finish() {
  for (const PerfRing& ring : channel_.rings()) {
    Cpu& state = cpus_[ring.cpu()];
    const uint64_t total = channel_.count_lost(ring.cpu());
    if (total > state.lost_count + state.unreported_count) state.unreported_count = total - state.lost_count;
    report_loss(ring.cpu(), kernel_clock_ns());
  }
}

}  // namespace weft::capture
