#include "formats/perfetto/kernel_events.hpp"

#include <fmt/core.h>

#include "formats/imported/atrace.hpp"
#include "formats/imported/tracepoint_names.hpp"

namespace weft::perfetto {
namespace {

/// Field numbers in FtraceEvent.
enum EventNumber : uint16_t {
  print_event = 3,
  switch_event = 4,
  wakeup_event = 17,
  waking_event = 20,
  new_task_event = 235,
  rename_event = 236,
  generic_event = 327,
  first_described_event = UINT16_MAX,
};

}  // namespace

void KernelEvents::lose_bundles() {
  for (auto& [number, cpu] : cpus_) cpu.follows_loss = true;
}

void KernelEvents::add_bundle(std::string_view bundle, const IncrementalState& state) {
  constexpr uint64_t raw_ftrace_clock = 4;
  constexpr size_t max_layouts = 4096;
  bundle_ = {};
  bool has_lost = false;
  std::string_view compact;
  for (const WireField& field : Message(bundle)) {
    if (field.number == 1) bundle_.cpu_number = static_cast<int32_t>(field.value % imported::Draft::max_cpus);
    if (field.number == 3) has_lost = field.value != 0;
    if (field.number == 4) compact = field.bytes;
    if (field.number == 5 && field.value == raw_ftrace_clock) bundle_.clock = raw_clock;
    // With any other clock than the boot's, the bundle has a reading of both.
    if (field.number == 6) bundle_.added_ns -= field.value;
    if (field.number == 7) bundle_.added_ns += field.value;
    if (field.number == 11 && layouts_.size() < max_layouts) {
      const int32_t number = find_field(field.bytes, 1).int32();
      if (number >= first_described_event) layouts_[number] = described_layout(field.bytes);
    }
  }
  if (bundle_.added_ns != 0) bundle_.clock = boot_clock;
  Cpu& cpu = *(bundle_.cpu = &cpus_[bundle_.cpu_number]);
  cpu.follows_loss |= has_lost;
  if (cpu.follows_loss) cpu.tid.reset();

  for (const WireField& field : Message(bundle)) {
    if (field.number == 2) add_event(field.bytes, state);
  }
  add_compact(compact);
  if (!bundle_.first_ns) return;
  if (std::exchange(cpu.follows_loss, false)) {
    importer_.add_loss({.time_ns = *bundle_.first_ns, .cpu = bundle_.cpu_number},
                       cpu.latest_ns.value_or(*bundle_.first_ns), {});
  }
  cpu.latest_ns = bundle_.last_ns;
}

imported::Draft KernelEvents::draft_at(uint64_t timestamp, std::optional<int32_t> tid) {
  const uint64_t reading_ns = timestamp + bundle_.added_ns;
  const int64_t time_ns =
      clocks_.convert(bundle_.clock, reading_ns).value_or(static_cast<int64_t>(reading_ns));
  bundle_.first_ns = std::min(bundle_.first_ns.value_or(time_ns), time_ns);
  bundle_.last_ns = std::max(bundle_.last_ns.value_or(time_ns), time_ns);
  // The order puts it after the loss that it follows, which is added later.
  return {.time_ns = time_ns,
          .thread = tid ? importer_.threads.of_kernel(*tid) : 0,
          .cpu = bundle_.cpu_number,
          .author = imported::Author::kernel,
          .order = 1};
}

void KernelEvents::add_event(std::string_view event, const IncrementalState& state) {
  uint64_t timestamp = 0;
  int32_t tid = 0;
  std::optional<uint64_t> flags;
  WireField body;
  for (const WireField& field : Message(event)) {
    if (field.has_bytes) body = field;
    if (field.number == 1) timestamp = field.value;
    if (field.number == 2) tid = field.int32();
    if (field.number == 5) flags = field.value & UINT8_MAX;
  }
  if (body.number == 0) return importer_.skip("kernel events with no content");
  imported::Draft draft = draft_at(timestamp, tid);
  fields_.clear();
  if (body.number == print_event &&
      imported::add_atrace_marker(importer_, draft, find_field(body.bytes, 2).bytes, fields_))
    return;

  std::optional<Layout>* layout = layouts_.find(body.number);
  if (layout == nullptr && body.number < first_described_event)
    layout = &(layouts_[body.number] = known_layout(body.number));
  if (layout != nullptr && *layout) {
    (*layout)->add_fields(body.bytes, state, fields_);
    note_threads(body.number, **layout, tid);
    draft.name = (*layout)->name;
  } else {
    body.number == generic_event ? add_generic(body.bytes) : add_unknown(body);
    draft.name = name_;
  }
  if (flags) fields_.add_interrupt_flags(*flags);
  importer_.add(draft, fields_);
}

/// A GenericFtraceEvent names itself and its fields.
void KernelEvents::add_generic(std::string_view event) {
  const std::string_view name = find_field(event, 1).bytes;
  if (generic_names_.size() > imported::Catalogue::max_names) generic_names_.clear();
  auto known = generic_names_.find(name);
  if (known == generic_names_.end())
    known = generic_names_.emplace(name, imported::tracepoint_name(name)).first;
  name_ = known->second;
  for (const WireField& entry : Message(event)) {
    if (entry.number != 2) continue;
    const std::string_view field_name = find_field(entry.bytes, 1).bytes;
    for (const WireField& field : Message(entry.bytes)) {
      if (field.number == 3) fields_.add_text(field_name, field.bytes);
      if (field.number == 4) fields_.add_signed(field_name, field.int64());
      if (field.number == 5) fields_.add_unsigned(field_name, field.value);
    }
  }
}

void KernelEvents::add_unknown(const WireField& event) {
  name_ = fmt::format("unknown:ftrace_event_{}", event.number);
  importer_.skip("names of kernel events, which are listed as unknown:ftrace_event_NUMBER");
  for (const WireField& field : Message(event.bytes)) {
    const std::string name = fmt::format("field_{}", field.number);
    field.has_bytes ? fields_.add_text(name, field.bytes) : fields_.add_signed(name, field.int64());
  }
}

void KernelEvents::note_threads(uint32_t number, const Layout& layout, int32_t tid) {
  const auto name = [&](uint32_t tid_field, uint32_t comm_field) {
    const WireField& id = layout.latest(tid_field);
    importer_.threads.set_name(id.number != 0 ? id.int32() : tid, layout.latest(comm_field).bytes);
  };
  if (number == wakeup_event || number == waking_event) name(2, 1);
  if (number == new_task_event) name(1, 2);
  if (number == rename_event) name(1, 3);
  if (number != switch_event) return;
  name(2, 1);
  importer_.threads.set_name(layout.latest(6).int32(), layout.latest(5).bytes);
  bundle_.cpu->comm = layout.latest(5).bytes;
  bundle_.cpu->tid = layout.latest(6).int32();
  bundle_.cpu->priority = layout.latest(7).int32();
}

/// CompactSched has a packed array for each field of its switches and wake-ups, whose times are differences.
/// Their thread is whichever had the CPU, so the two kinds are taken in the order of time.
void KernelEvents::add_compact(std::string_view compact_sched) {
  enum Column : uint8_t {
    switch_time = 1,
    prev_state = 2,
    next_pid = 3,
    next_prio = 4,
    name_table = 5,
    next_comm = 6,
    waking_time = 7,
    waking_pid = 8,
    waking_cpu = 9,
    waking_prio = 10,
    waking_comm = 11,
    waking_flags = 12,
  };
  std::array<std::string_view, waking_flags + 1> columns;
  std::vector<std::string_view> names;
  for (const WireField& field : Message(compact_sched)) {
    if (field.number == name_table) names.push_back(field.bytes);
    if (field.number < columns.size()) columns[field.number] = field.bytes;
  }
  const auto take = [&](Column column) { return static_cast<int32_t>(take_packed(columns[column])); };
  const auto take_name = [&](Column column) {
    const uint64_t index = take_packed(columns[column]);
    return index < names.size() ? names[index] : std::string_view();
  };
  const auto advance = [&](Column column, uint64_t time) {
    return columns[column].empty() ? std::nullopt : std::optional(time + take_packed(columns[column]));
  };

  Cpu& cpu = *bundle_.cpu;
  std::optional<uint64_t> next_switch = advance(switch_time, 0), next_waking = advance(waking_time, 0);
  while (next_switch || next_waking) {
    const bool is_waking = next_waking && (!next_switch || *next_waking <= *next_switch);
    const uint64_t time = (is_waking ? next_waking : next_switch).value_or(0);
    imported::Draft draft = draft_at(time, cpu.tid);
    fields_.clear();
    if (is_waking) {
      draft.name = "sched:sched_waking";
      const std::string_view comm = take_name(waking_comm);
      const int32_t tid = take(waking_pid);
      importer_.threads.set_name(tid, comm);
      fields_.add_text("comm", comm);
      fields_.add_signed("pid", tid);
      fields_.add_signed("prio", take(waking_prio));
      fields_.add_signed("target_cpu", take(waking_cpu));
      if (!columns[waking_flags].empty()) fields_.add_interrupt_flags(take(waking_flags) & UINT8_MAX);
      next_waking = advance(waking_time, time);
    } else {
      draft.name = "sched:sched_switch";
      // A CPU's first switch does not say who leaves, and so has no meaning to the analyses.
      if (cpu.tid) {
        fields_.add_text("prev_comm", cpu.comm);
        fields_.add_signed("prev_pid", *cpu.tid);
        fields_.add_signed("prev_prio", cpu.priority);
      }
      fields_.add_signed("prev_state", take(prev_state));
      const int32_t tid = take(next_pid);
      cpu.tid = tid;
      importer_.threads.set_name(tid, cpu.comm = take_name(next_comm));
      fields_.add_text("next_comm", cpu.comm);
      fields_.add_signed("next_pid", tid);
      fields_.add_signed("next_prio", cpu.priority = take(next_prio));
      next_switch = advance(switch_time, time);
    }
    importer_.add(draft, fields_);
  }
}

}  // namespace weft::perfetto
