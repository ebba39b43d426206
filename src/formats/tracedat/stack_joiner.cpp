#include "formats/tracedat/stack_joiner.hpp"

#include <algorithm>

#include "formats/known_events/known_events.hpp"

namespace weft::tracedat {
namespace {

size_t interrupt_level(uint64_t flags) {
  constexpr uint64_t hard = 0x08, soft = 0x10, non_maskable = 0x40;
  if ((flags & hard) != 0) return (flags & non_maskable) != 0 ? 3 : 2;
  return (flags & soft) != 0 ? 1 : 0;
}

}  // namespace

void StackJoiner::add_page(ftrace::PageWalker walker) {
  std::vector<model::Record>& records = batch_.records;
  if (walker.follows_loss()) forget_events();
  while (walker.next()) {
    const ftrace::Bytes record = walker.record();
    while (next_record_ < records.size() && records[next_record_].type == nullptr) ++next_record_;
    const bool is_in_batch = next_record_ < records.size() && records[next_record_].data == record.data();
    model::Record* const stored = is_in_batch ? &records[next_record_++] : nullptr;

    const auto read = [&](const ftrace::Field* field) {
      return field != nullptr ? field->read_integer(record, machine_) : 0;
    };
    Owner& owner = owners_[interrupt_level(read(schema_.flags))];
    const RecordKind& kind = kind_of(schema_, record, machine_);
    if (kind.frames == nullptr) {
      owner = {stored, read(schema_.thread)};
    } else if (owner.record != nullptr && owner.thread == read(schema_.thread)) {
      attach(owner, kind, record);
    }
  }
}

void StackJoiner::attach(const Owner& owner, const RecordKind& kind, ftrace::Bytes record) {
  // Values that are there already have room for the stacks, and are in the batch's arena too.
  auto* stacks = const_cast<Value*>(owner.record->values);
  if (stacks == nullptr) {
    stacks = batch_.arena.allocate<Value>(stack_slot_count);
    std::uninitialized_default_construct_n(stacks, size_t{stack_slot_count});
    owner.record->values = stacks;
  }
  if (stacks[kind.slot].has_value()) return;

  const ftrace::Bytes frames = kind.frames->locate(record, machine_);
  const size_t frame_bytes = machine_.long_bytes;
  size_t limit = frames.size() / frame_bytes;
  if (const ftrace::Field* const size = kind.format->find("size");
      size != nullptr && size->kind == ftrace::FieldKind::integer) {
    limit = std::min<uint64_t>(limit, size->read_integer(record, machine_));
  }
  // Unused frames are 0, and older kernels end the stack with all ones.
  size_t count = kind.format->find(known_events::made_stack_field) != nullptr ? limit : 0;
  for (; count < limit; ++count) {
    const int64_t address =
        ftrace::sign_extend(machine_.load_unsigned(&frames[count * frame_bytes], frame_bytes), frame_bytes);
    if (address == 0 || address == -1) break;
  }
  auto* const copy = batch_.arena.allocate<std::byte>(count * frame_bytes);
  std::copy_n(frames.data(), count * frame_bytes, copy);
  stacks[kind.slot] = Value::packed_array(schema_.stack_type.get(), copy, count);
}

}  // namespace weft::tracedat
