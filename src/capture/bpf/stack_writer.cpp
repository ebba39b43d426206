#include "capture/bpf/stack_writer.hpp"

#include <sys/syscall.h>

#include "capture/crash_event.hpp"
#include "capture/perf/sample_events.hpp"

namespace weft::capture {
namespace {

using ctf_writer::EventLayout;
using ctf_writer::Number;
using ctf_writer::Shape;

/// By their places in struct pt_regs.
constexpr std::pair<size_t, unwind::Register> saved_registers[] = {
    {0, unwind::r15},  {1, unwind::r14},  {2, unwind::r13},  {3, unwind::r12},  {4, unwind::rbp},
    {5, unwind::rbx},  {6, unwind::r11},  {7, unwind::r10},  {8, unwind::r9},   {9, unwind::r8},
    {10, unwind::rax}, {11, unwind::rcx}, {12, unwind::rdx}, {13, unwind::rsi}, {14, unwind::rdi},
    {16, unwind::rip}, {19, unwind::rsp}};
constexpr size_t syscall_place = 15, code_segment_place = 17;
constexpr uint16_t code_segment_32 = 0x23;

EventLayout with_stacks(EventLayout layout, std::initializer_list<const char*> names) {
  for (const char* name : names) add_stack_fields(layout.context, name);
  return layout;
}

EventLayout with_both_stacks(EventLayout layout) {
  return with_stacks(std::move(layout), {"callstack_kernel", "callstack_user"});
}

EventLayout wait_layout(const char* name) {
  return {.name = name, .fields = {{.name = "off_cpu_ns"}, {"file", Shape::string}, {"peer", Shape::string}}};
}

const ctf_writer::FieldLayout woken_field = {.name = "pid", .number = Number::signed_integer, .size = 4};

KernelStacks::Chain chain_of(const stack_record& record) {
  return {reinterpret_cast<const uint64_t*>(record.kernel_frames),
          std::min<size_t>(record.kernel_frame_count, WEFT_KERNEL_FRAMES)};
}

template <class Value>
void append_value(std::string& bytes, Value value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

}  // namespace

StackWriter::StackWriter(Output& output, const BpfPlan& plan, const Tools& tools)
    : plan_(plan),
      tools_(tools),
      sink_(output.open_sink("stacks", plan)),
      losses_(sink_),
      log_(output, "stacks"),
      unwinder_(tools.files, log_),
      python_(tools.programs, output, tools.files, tools.processes),
      sample_id_(sink_.declare(with_both_stacks(clock_sample_layout()))),
      page_fault_id_(sink_.declare(with_stacks(page_fault_layout(), {"callstack_user"}))),
      waiter_id_(sink_.declare(with_both_stacks(wait_layout("stack:switch")))),
      waker_id_(sink_.declare(
          with_both_stacks({.name = "stack:waking",
                            .context = {{.name = "syscall", .number = Number::signed_integer, .size = 2},
                                        {.name = "is_compat", .number = Number::boolean, .size = 1}},
                            .fields = {woken_field}}))),
      interrupt_id_(sink_.declare(
          with_stacks({.name = "stack:interrupt", .fields = {woken_field}}, {"callstack_kernel"}))) {}

ctf_writer::EventId StackWriter::waiter_id(std::optional<unsigned> shape, bool has_gil_holder) {
  if (!shape && !has_gil_holder) return waiter_id_;
  const auto [place, is_new] = other_waiter_ids_.try_emplace({shape, has_gil_holder});
  if (is_new) {
    EventLayout layout = wait_layout(shape ? "stack:waiting" : "stack:switch");
    if (shape) {
      add_wait_fields(layout.context, *shape);
      layout.fields.push_back({.name = "state", .size = 2});
    }
    if (has_gil_holder)
      layout.fields.push_back({.name = "gil_holder", .number = Number::signed_integer, .size = 4});
    place->second = sink_.declare(with_both_stacks(std::move(layout)));
  }
  return place->second;
}

void StackWriter::write(const stack_record& record, uint64_t time_ns) {
  switch (record.header.kind) {
    case RECORD_SAMPLE:
    case RECORD_PAGE_FAULT:
      return write_sample(record, time_ns);
    case RECORD_CRASH:
      return write_crash(record, time_ns);
    case RECORD_WAKER_STACK:
      // The wake-up itself is in another stream, and must be read first.
      return write_waker(record, time_ns + 1);
    default:
      return write_waiter(record, time_ns);
  }
}

void StackWriter::write_sample(const stack_record& record, uint64_t time_ns) {
  const bool is_clock = record.header.kind == RECORD_SAMPLE;
  const bool is_in_kernel = (record.header.flags & FLAG_IN_KERNEL) != 0;
  std::string fields;
  append_value(fields, record.sample.ip);
  append_value(fields, record.sample.period);
  append_value(fields, is_in_kernel);
  Parts parts = {.user = user_stack(record), .fields = fields};
  if (is_clock) parts.kernel = is_in_kernel ? kernel_stack(chain_of(record)) : StackFields();
  add_event(record, time_ns, is_clock ? sample_id_ : page_fault_id_, parts);
}

void StackWriter::write_crash(const stack_record& record, uint64_t time_ns) {
  const bool has_address = record.crash.has_address != 0;
  std::optional<ctf_writer::EventId>& id = crash_ids_[has_address ? 1 : 0];
  if (!id) id = sink_.declare(with_stacks(crash_layout(has_address), {"callstack_user"}));
  std::string fields;
  append_value(fields, record.crash.signal);
  if (has_address) append_value(fields, record.crash.address);
  add_event(record, time_ns, *id, {.user = user_stack(record), .fields = fields});
}

void StackWriter::write_waker(const stack_record& record, uint64_t time_ns) {
  std::string context, fields;
  append_value(fields, record.woken_tid);
  const KernelStacks::Chain chain = tools_.kernel_stacks.without_bpf_program(chain_of(record));
  if ((record.header.flags & (FLAG_RECORDED | FLAG_HARD_INTERRUPT)) != FLAG_RECORDED) {
    const StackFields stack = kernel_stack(tools_.kernel_stacks.without_interrupted_code(chain));
    return add_event(record, time_ns, interrupt_id_, {.kernel = stack, .fields = fields});
  }
  append_value(context, record.wait.syscall);
  append_value(context, record.wait.is_compat != 0);
  add_event(record, time_ns, waker_id_, {context, kernel_stack(chain), user_stack(record), fields});
}

void StackWriter::write_waiter(const stack_record& record, uint64_t time_ns) {
  std::string context, fields;
  append_value(fields, record.off_cpu_ns);
  const auto [file, peer] = names_of(record.object);
  for (const std::string* name : {&file, &peer}) fields.append(*name).push_back('\0');
  std::optional<unsigned> shape;
  if (record.header.kind == RECORD_WAITING_STACK) {
    shape = shape_of(record.wait);
    context.resize(wait_size(*shape));
    write_wait(reinterpret_cast<std::byte*>(context.data()), record.wait);
    append_value(fields, reported_state(record.wait, false));
  }
  const KernelStacks::Chain chain = tools_.kernel_stacks.without_bpf_program(chain_of(record));
  const StackFields user = user_stack(record);
  if (gil_holder_) append_value(fields, *gil_holder_);
  add_event(record, time_ns, waiter_id(shape, gil_holder_.has_value()),
            {context, kernel_stack(chain), user, fields});
}

void StackWriter::add_event(const stack_record& record, uint64_t time_ns, ctf_writer::EventId id,
                            const Parts& parts) {
  ctf_writer::Origin origin = {static_cast<uint32_t>(record.pid),
                               static_cast<uint32_t>(std::max(record.tid, 0)), record.header.cpu};
  origin.set_thread_name({record.name, sizeof record.name});
  size_t size = parts.context.size() + parts.fields.size();
  for (const auto* stack : {&parts.kernel, &parts.user}) size += *stack ? (*stack)->size() : 0;
  std::byte* out = sink_.add_event(origin, time_ns + shift_ns_, id, size);
  out = std::ranges::copy(std::as_bytes(std::span(parts.context)), out).out;
  for (const auto* stack : {&parts.kernel, &parts.user}) out = *stack ? (*stack)->write(out) : out;
  std::ranges::copy(std::as_bytes(std::span(parts.fields)), out);
}

StackFields StackWriter::kernel_stack(KernelStacks::Chain chain) {
  if (chain.empty()) return {.flags = unwind::stack_cut};
  return tools_.kernel_stacks.convert(chain, plan_.contexts.stack_depth);
}

StackFields StackWriter::user_stack(const stack_record& record) {
  gil_holder_.reset();
  if ((record.header.flags & FLAG_HAS_USER_STACK) == 0) return {};
  AddressSpace* const space = tools_.processes.space_of(record);
  if (space == nullptr) return {.flags = unwind::stack_cut};
  const size_t depth = plan_.contexts.stack_depth;
  if (record.python_size == 0) return native_stack(record, *space, depth);
  // Most of the native frames will go.
  const StackFields native = native_stack(record, *space, unwind::max_stack_depth);
  const PythonStacks::Merged merged =
      python_.merge(record, {native, unwinder_.stack_pointers(), *space}, depth);
  gil_holder_ = merged.gil_holder;
  return merged.stack;
}

StackFields StackWriter::native_stack(const stack_record& record, AddressSpace& space, size_t depth) {
  ThreadCopy copy = {.pid = static_cast<uint32_t>(record.pid),
                     .stack = {reinterpret_cast<const std::byte*>(&record + 1), record.user.size},
                     .room_bytes = record.user.size,
                     .missing_pages = record.user.missing_pages,
                     .time_ns = record.header.time_ns};
  if (record.header.kind == RECORD_SAMPLE || record.header.kind == RECORD_PAGE_FAULT)
    copy.word_below_sp = record.sample.word_below_sp;
  if (record.user.other_address != 0 && record.user.other_offset <= record.user.size) {
    copy.other_stack = copy.stack.subspan(record.user.other_offset);
    copy.other_address = record.user.other_address;
    copy.stack = copy.stack.first(copy.room_bytes = record.user.other_offset);
  }
  for (const auto& [place, number] : saved_registers) copy.registers.values[number] = record.registers[place];
  if (static_cast<uint16_t>(record.registers[code_segment_place]) == code_segment_32)
    return unwinder_.unwind(space, copy, 1);

  StackFields stack = unwinder_.unwind(space, copy, depth);
  if (stack.flags == 0) return stack;
  if (tools_.processes.find_new_code(record)) stack = unwinder_.unwind(space, copy, depth);
  // Until an exec is done, the registers are those of the program that it replaces.
  const uint64_t syscall = record.registers[syscall_place];
  const bool is_in_exec = syscall == SYS_execve || syscall == SYS_execveat;
  if (!is_in_exec && space.find(copy.registers.values[unwind::rip]) == nullptr) {
    log_.expect_jit_map(copy.pid);
    has_met_unknown_code_ = true;
  }
  return stack;
}

}  // namespace weft::capture
