#pragma once

// The records of a perf.data, whose layout depends on the attributes of their event. The kernel's
// linux/perf_event.h describes those below 64, and the perf tool adds the rest.
//
//   type: u32 | misc: u16 | size: u16 | body
//
// The body of each of the kernel's records but a sample can end with its Origin.

#include <linux/perf_event.h>

#include <array>
#include <string>
#include <unordered_map>
#include <vector>

#include "formats/perfdata/input.hpp"

namespace weft::perfdata {

enum ToolRecord : uint8_t {
  first_tool_record = 64,
  attribute_record = 64,
  tracing_data_record = 66,
  build_id_record = 67,
  finished_round_record = 68,
  auxtrace_record = 71,
  event_update_record = 78,
  feature_record = 80,
  compressed_record = 81,
  padded_compressed_record = 83,
};

constexpr size_t record_header_bytes = 8;

struct RawRecord {
  uint32_t type = 0;
  uint16_t misc = 0;
  uint16_t size = 0;
  Bytes body;  ///< As much of it as there is.

  /// The one that `bytes` start with.
  static RawRecord at(Bytes bytes, Machine machine) {
    Cursor cursor(bytes, machine);
    RawRecord record = {cursor.u32(), cursor.u16(), cursor.u16()};
    if (record.size >= record_header_bytes)
      record.body = cursor.rest().first(std::min(cursor.rest().size(), record.size - record_header_bytes));
    return record;
  }

  bool is_whole() const { return record_header_bytes + body.size() == size; }
  bool is_switch() const { return type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE; }
  unsigned mode() const { return misc & PERF_RECORD_MISC_CPUMODE_MASK; }
};

/// What is read of a perf_event_attr.
struct Attribute {
  uint32_t type = 0;
  uint64_t config = 0;
  uint64_t period = 0;  ///< Or the frequency.
  uint64_t sample_type = 0, read_format = 0, branch_type = 0;
  uint64_t user_registers = 0, interrupt_registers = 0;
  std::optional<int32_t> clock;
  uint16_t max_stack = 0;
  bool excludes_user = false, excludes_kernel = false, is_inherited = false, has_frequency = false;
  bool has_origins = false, has_switches = false, is_overwritten = false;
  std::string name;  ///< As the user typed it; empty if the file does not say.

  static Attribute parse(Bytes bytes, Machine machine);
  bool has(uint64_t sample_bits) const { return (sample_type & sample_bits) != 0; }
};

/// Who caused a record, and when. Each part is there only if the attribute asks for it.
struct Origin {
  static constexpr uint32_t unknown = UINT32_MAX;

  size_t attribute = 0;
  uint32_t pid = unknown, tid = unknown, cpu = unknown;
  uint64_t time_ns = 0;
  uint64_t id = 0;
};

/// The numbers that only some events have, in the order of Sample::extras.
struct ExtraField {
  uint64_t sample_bits;
  const char* name;
  bool is_hexadecimal;
};
constexpr ExtraField extra_fields[] = {
    {PERF_SAMPLE_ADDR, "address", true},
    {PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT, "weight", false},
    {PERF_SAMPLE_DATA_SRC, "data_source", true},
    {PERF_SAMPLE_TRANSACTION, "transaction", true},
    {PERF_SAMPLE_PHYS_ADDR, "physical_address", true},
    {PERF_SAMPLE_CGROUP, "cgroup_id", false},
    {PERF_SAMPLE_DATA_PAGE_SIZE, "data_page_size", false},
    {PERF_SAMPLE_CODE_PAGE_SIZE, "code_page_size", false},
};

/// Its views are into the record.
struct Sample : Origin {
  uint64_t ip = 0, period = 0;
  Bytes chain, raw, registers, stack;
  uint64_t registers_abi = PERF_SAMPLE_REGS_ABI_NONE;
  std::array<uint64_t, std::size(extra_fields)> extras{};

  /// The counters that were read with it, each `counter_bytes` long and starting with its value.
  Bytes counters;
  size_t counter_bytes = 8;
  size_t counter_id_offset = 0;  ///< 0 if they have no ids.
};

/// A counter's running total, at a sample.
struct Counter {
  uint64_t id, total;
  uint32_t tid;  ///< 0 unless each thread has a total of its own.

  std::pair<uint64_t, uint32_t> key() const { return {id, tid}; }
};

/// The file's events, which tell how to read its records.
class Attributes {
 public:
  /// `ids` are those that the records of this event have. Returns false beyond the limits.
  bool add(Attribute attribute, Bytes ids);
  std::optional<size_t> with_id(uint64_t id) const;

  /// Empty if its event is not known, or it is shorter than that says.
  std::optional<Sample> sample_of(const RawRecord& record) const;
  /// The same for the kernel's other records. It takes the origin off the body.
  std::optional<Origin> take_origin(RawRecord& record) const;
  Counter counter_of(const Sample& sample, size_t index) const;

  Machine machine;
  std::vector<Attribute> all;

 private:
  std::optional<size_t> event_of(const RawRecord& record) const;
  void take_counters(Cursor& cursor, Sample& sample) const;

  std::unordered_map<uint64_t, size_t> by_id_;
  size_t id_count_ = 0;
};

}  // namespace weft::perfdata
