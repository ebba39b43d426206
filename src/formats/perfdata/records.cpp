#include "formats/perfdata/records.hpp"

#include <bit>

#include "formats/perfdata/event_names.hpp"
#include "formats/perfdata/limits.hpp"

namespace weft::perfdata {
namespace {

/// For a sample that does not say. The kernel turns a clock's frequency into a fixed period, and varies any
/// other.
uint64_t usual_period(const Attribute& attribute) {
  if (!attribute.has_frequency) return attribute.period;
  return is_clock(attribute) && attribute.period != 0 ? 1'000'000'000 / attribute.period : 1;
}

constexpr size_t word_bytes = sizeof(uint64_t);
constexpr uint64_t origin_bits = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                                 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
/// Of Attribute::branch_type, since Linux 6.8.
constexpr uint64_t branch_counters_bit = 1 << 19;

size_t bytes_for(uint64_t bits) { return std::popcount(bits) * word_bytes; }

void take_thread(Cursor& cursor, Origin& origin) {
  origin.pid = cursor.u32();
  origin.tid = cursor.u32();
}

/// What follows the time, in a sample after its address.
void take_ids_and_cpu(Cursor& cursor, const Attribute& attribute, Origin& origin) {
  if (attribute.has(PERF_SAMPLE_ID)) origin.id = cursor.u64();
  if (attribute.has(PERF_SAMPLE_STREAM_ID)) cursor.u64();
  if (!attribute.has(PERF_SAMPLE_CPU)) return;
  if (const uint32_t cpu = cursor.u32(); cpu < max_cpus) origin.cpu = cpu;
  cursor.u32();
}

void skip_branches(Cursor& cursor, const Attribute& attribute) {
  const uint64_t count = cursor.u64();
  if ((attribute.branch_type & PERF_SAMPLE_BRANCH_HW_INDEX) != 0) cursor.u64();
  cursor.take(count, ((attribute.branch_type & branch_counters_bit) != 0 ? 4 : 3) * word_bytes);
}

void take_user_state(Cursor& cursor, const Attribute& attribute, Sample& sample) {
  if (attribute.has(PERF_SAMPLE_REGS_USER)) sample.registers_abi = cursor.u64();
  if (sample.registers_abi != PERF_SAMPLE_REGS_ABI_NONE)
    sample.registers = cursor.take(bytes_for(attribute.user_registers));
  if (!attribute.has(PERF_SAMPLE_STACK_USER)) return;
  const Bytes room = cursor.take(cursor.u64());
  if (!room.empty()) sample.stack = room.first(std::min<uint64_t>(cursor.u64(), room.size()));
}

}  // namespace

Attribute Attribute::parse(Bytes bytes, Machine machine) {
  // An older one is shorter, and the cursor gives zeros for the rest.
  Cursor cursor(bytes, machine);
  Attribute attribute = {.type = cursor.u32()};
  cursor.u32();
  attribute.config = cursor.u64();
  attribute.period = cursor.u64();
  attribute.sample_type = cursor.u64();
  attribute.read_format = cursor.u64();
  const uint64_t flags = cursor.u64();
  // A big-endian compiler hands out a word's bits from the top.
  const auto flag = [&](unsigned bit) {
    return (flags >> (machine.is_big_endian() ? 63 - bit : bit) & 1) != 0;
  };
  attribute.is_inherited = flag(1);
  attribute.excludes_user = flag(4);
  attribute.excludes_kernel = flag(5);
  attribute.has_frequency = flag(10);
  attribute.has_origins = flag(18);
  attribute.has_switches = flag(26);
  attribute.is_overwritten = flag(27);
  cursor.take(3, word_bytes);
  attribute.branch_type = cursor.u64();
  attribute.user_registers = cursor.u64();
  cursor.u32();
  if (const auto clock = static_cast<int32_t>(cursor.u32()); flag(25)) attribute.clock = clock;
  attribute.interrupt_registers = cursor.u64();
  cursor.u32();
  attribute.max_stack = cursor.u16();
  return attribute;
}

bool Attributes::add(Attribute attribute, Bytes ids) {
  id_count_ += ids.size() / word_bytes;
  if (all.size() == max_attributes || id_count_ > max_ids) return false;
  for (Cursor cursor(ids, machine); cursor.rest().size() >= word_bytes;) by_id_[cursor.u64()] = all.size();
  all.push_back(std::move(attribute));
  return true;
}

std::optional<size_t> Attributes::with_id(uint64_t id) const {
  const auto found = by_id_.find(id);
  return found != by_id_.end() ? std::optional(found->second) : std::nullopt;
}

/// perf sees to it that the id has the same place in the records of all events.
std::optional<size_t> Attributes::event_of(const RawRecord& record) const {
  if (all.empty()) return {};
  const Attribute& first = all[0];
  const bool is_sample = record.type == PERF_RECORD_SAMPLE;
  if (all.size() == 1 || !first.has(PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER) ||
      (!is_sample && !first.has_origins))
    return 0;
  const uint64_t others = is_sample ? PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR
                                    : PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
  const size_t distance = first.has(PERF_SAMPLE_IDENTIFIER) ? 0 : bytes_for(first.sample_type & others);
  if (record.body.size() < distance + word_bytes) return {};
  const uint64_t id = machine.load64(record.body.data() +
                                     (is_sample ? distance : record.body.size() - distance - word_bytes));
  // The records that perf makes up, for what was there before it started, have no id.
  return id == 0 ? 0 : with_id(id);
}

void Attributes::take_counters(Cursor& cursor, Sample& sample) const {
  const uint64_t format = all[sample.attribute].read_format;
  const size_t time_bytes =
      bytes_for(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
  uint64_t count = 1;
  size_t value_bytes = word_bytes + time_bytes;
  if ((format & PERF_FORMAT_GROUP) != 0) {
    count = cursor.u64();
    cursor.take(time_bytes);
    value_bytes = word_bytes;
  }
  sample.counter_id_offset = (format & PERF_FORMAT_ID) != 0 ? value_bytes : 0;
  sample.counter_bytes = value_bytes + bytes_for(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST));
  const Bytes counters = cursor.take(count, sample.counter_bytes);
  sample.counters = counters.first(std::min(counters.size(), max_counters * sample.counter_bytes));
  // Without ids, one CPU's totals cannot be told from another's.
  if (sample.counter_id_offset == 0) sample.counters = {};
}

Counter Attributes::counter_of(const Sample& sample, size_t index) const {
  const std::byte* const entry = sample.counters.data() + index * sample.counter_bytes;
  return {machine.load64(entry + sample.counter_id_offset), machine.load64(entry),
          all[sample.attribute].is_inherited ? sample.tid : 0};
}

std::optional<Sample> Attributes::sample_of(const RawRecord& record) const {
  const std::optional<size_t> event = event_of(record);
  std::optional<Sample> result;
  if (!event) return result;
  const Attribute& attribute = all[*event];
  Sample& sample = result.emplace();
  sample.attribute = *event;
  Cursor cursor(record.body, machine);
  const auto take_extra = [&](size_t index) {
    if (attribute.has(extra_fields[index].sample_bits)) sample.extras[index] = cursor.u64();
  };
  if (attribute.has(PERF_SAMPLE_IDENTIFIER)) sample.id = cursor.u64();
  if (attribute.has(PERF_SAMPLE_IP)) sample.ip = cursor.u64();
  if (attribute.has(PERF_SAMPLE_TID)) take_thread(cursor, sample);
  if (attribute.has(PERF_SAMPLE_TIME)) sample.time_ns = cursor.u64();
  take_extra(0);
  take_ids_and_cpu(cursor, attribute, sample);
  sample.period = attribute.has(PERF_SAMPLE_PERIOD) ? cursor.u64() : usual_period(attribute);
  if (attribute.has(PERF_SAMPLE_READ)) take_counters(cursor, sample);
  if (attribute.has(PERF_SAMPLE_CALLCHAIN)) sample.chain = cursor.take(cursor.u64(), word_bytes);
  if (attribute.has(PERF_SAMPLE_RAW)) sample.raw = cursor.take(cursor.u32());
  if (attribute.has(PERF_SAMPLE_BRANCH_STACK)) skip_branches(cursor, attribute);
  take_user_state(cursor, attribute, sample);
  for (size_t index = 1; index < 4; ++index) take_extra(index);
  if (attribute.has(PERF_SAMPLE_WEIGHT_STRUCT)) sample.extras[1] &= UINT32_MAX;
  if (attribute.has(PERF_SAMPLE_REGS_INTR) && cursor.u64() != PERF_SAMPLE_REGS_ABI_NONE)
    cursor.take(bytes_for(attribute.interrupt_registers));
  for (size_t index = 4; index < sample.extras.size(); ++index) take_extra(index);
  if (cursor.is_short()) result.reset();
  return result;
}

std::optional<Origin> Attributes::take_origin(RawRecord& record) const {
  const std::optional<size_t> event = event_of(record);
  if (!event) return {};
  const Attribute& attribute = all[*event];
  Origin origin = {.attribute = *event};
  if (!attribute.has_origins) return origin;
  const size_t size = bytes_for(attribute.sample_type & origin_bits);
  if (size > record.body.size()) return {};
  Cursor cursor(record.body.last(size), machine);
  record.body = record.body.first(record.body.size() - size);
  if (attribute.has(PERF_SAMPLE_TID)) take_thread(cursor, origin);
  if (attribute.has(PERF_SAMPLE_TIME)) origin.time_ns = cursor.u64();
  take_ids_and_cpu(cursor, attribute, origin);
  if (attribute.has(PERF_SAMPLE_IDENTIFIER)) origin.id = cursor.u64();
  return origin;
}

}  // namespace weft::perfdata
