#include "formats/perfdata/scanner.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/units.hpp"
#include "formats/perfdata/limits.hpp"
#include "formats/perfdata/unwinder.hpp"

namespace weft::perfdata {
namespace {

constexpr size_t max_record_bytes = UINT16_MAX;
constexpr size_t window_bytes = 512 * 1024;
/// A chunk ends at the larger size, or beyond the smaller where time goes back, as at the next CPU's records.
constexpr uint64_t min_chunk_bytes = 8 * 1024, max_chunk_bytes = 64 * 1024;
constexpr size_t max_reported_damage = 20;

struct SkippedKind {
  uint32_t type;
  const char* name;
  const char* loss = nullptr;  ///< What the user misses, if anything.
};

constexpr SkippedKind skipped_kinds[] = {
    {PERF_RECORD_THROTTLE, "THROTTLE", "the kernel paused the sampling each time, as it was too frequent"},
    {PERF_RECORD_UNTHROTTLE, "UNTHROTTLE"},
    {PERF_RECORD_READ, "READ", "they hold threads' totals"},
    {PERF_RECORD_AUX, "AUX"},
    {PERF_RECORD_ITRACE_START, "ITRACE_START"},
    {PERF_RECORD_NAMESPACES, "NAMESPACES"},
    {PERF_RECORD_BPF_EVENT, "BPF_EVENT"},
    {PERF_RECORD_CGROUP, "CGROUP"},
    {PERF_RECORD_TEXT_POKE, "TEXT_POKE"},
    {PERF_RECORD_AUX_OUTPUT_HW_ID, "AUX_OUTPUT_HW_ID"},
    {22, "CALLCHAIN_DEFERRED", "they hold user stacks, which 'perf inject' joins to their samples"},
    {65, "EVENT_TYPE"},
    {69, "ID_INDEX"},
    {70, "AUXTRACE_INFO"},
    {auxtrace_record, "AUXTRACE",
     "they hold a hardware trace, which 'perf inject --itrace' turns into samples"},
    {72, "AUXTRACE_ERROR"},
    {73, "THREAD_MAP"},
    {74, "CPU_MAP"},
    {75, "STAT_CONFIG"},
    {76, "STAT", "they hold counts, which 'perf stat report' shows"},
    {77, "STAT_ROUND"},
    {79, "TIME_CONV"},
    {82, "FINISHED_INIT"},
    {84, "BPF_METADATA"},
};

/// Leaves room for the types of later versions.
bool is_plausible(const RawRecord& record) {
  constexpr uint32_t most_types = 128;
  return record.size >= record_header_bytes && record.type != 0 && record.type < most_types &&
         (record.type >= first_tool_record || record.size % sizeof(uint32_t) == 0);
}

}  // namespace

void Scanner::scan(size_t file, uint64_t begin, uint64_t end) {
  may_decompress_ = true;
  walk(file, begin, end);
  if (!decompressor_) return;
  const uint64_t size = recording_.files.emplace_back(std::move(*decompressor_).finish()).size();
  decompressor_.reset();
  may_decompress_ = false;
  walk(recording_.files.size() - 1, 0, size);
}

Bytes Scanner::bytes_at(uint64_t offset) {
  if (offset >= end_) return {};
  if (offset < window_offset_ || std::min(offset + max_record_bytes, end_) > window_offset_ + window_size_) {
    window_.resize(std::min<uint64_t>(window_bytes, file().size()));
    window_offset_ = offset;
    window_size_ = file().read(offset, window_.data(), std::min<uint64_t>(window_.size(), end_ - offset));
    if (window_size_ < window_.size()) end_ = std::min(end_, offset + window_size_);
  }
  return Bytes(window_).first(window_size_).subspan(offset - window_offset_);
}

void Scanner::walk(size_t file_index, uint64_t begin, uint64_t end) {
  file_ = file_index;
  end_ = end;
  window_size_ = 0;
  for (offset_ = begin; offset_ < end_;) {
    const RawRecord record = RawRecord::at(bytes_at(offset_), attributes_.machine);
    if (!is_plausible(record) || !record.is_whole()) {
      offset_ = skip_damage();
      continue;
    }
    uint64_t extra_bytes = 0;
    if (record.type >= first_tool_record) {
      extra_bytes = add_tool_record(record);
    } else if (!(record.type == PERF_RECORD_SAMPLE ? add_sample(record) : add_kernel_record(record))) {
      ++malformed_count_;
    }
    if (extra_bytes != 0) end_chunk();
    if (extra_bytes > end_ - offset_ - record.size) {
      note_damage("it ends in the middle of a record");
      break;
    }
    offset_ += record.size + extra_bytes;
  }
  end_chunk();
}

void Scanner::note_damage(std::string message) {
  if (++damage_count_ <= max_reported_damage)
    recording_.warnings.push_back(file().damage(offset_, std::move(message)));
}

uint64_t Scanner::skip_damage() {
  end_chunk();
  // A copy of a stack can hold anything, so only a valid sample and several more records will do.
  const auto is_start = [&](uint64_t offset) {
    Bytes bytes = bytes_at(offset);
    RawRecord record = RawRecord::at(bytes, attributes_.machine);
    if (record.type != PERF_RECORD_SAMPLE || !record.is_whole() || !attributes_.sample_of(record))
      return false;
    for (int count = 0; count < 4; ++count) {
      if (!is_plausible(record)) return false;
      bytes = bytes.subspan(std::min<size_t>(record.size, bytes.size()));
      if (bytes.size() < record_header_bytes) return record.is_whole() || count > 0;
      record = RawRecord::at(bytes, attributes_.machine);
    }
    return true;
  };
  const bool is_torn = end_ - offset_ < record_header_bytes ||
                       is_plausible(RawRecord::at(bytes_at(offset_), attributes_.machine));
  uint64_t next = offset_ + 1;
  while (next < end_ && !is_start(next)) ++next;
  if (next < end_ || !is_torn) {
    note_damage(fmt::format("{} make no sense, and are skipped", format_count_of(next - offset_, "byte")));
    losses_.see_damage();
  } else {
    if (!description_.is_cut) note_damage("it ends in the middle of a record");
    is_cut_ = true;
  }
  return next;
}

uint64_t Scanner::add_tool_record(const RawRecord& record) {
  Cursor cursor(record.body, attributes_.machine);
  bool is_valid = true;
  switch (record.type) {
    case attribute_record:
      is_valid = description_.add_attribute(record);
      break;
    case tracing_data_record: {
      const uint32_t size = cursor.u32();
      if (!description_.add_tracing_data(bytes_of(file().section(offset_ + record.size, size))))
        note_damage("the formats of its tracepoints are damaged");
      return size;
    }
    case build_id_record:
      is_valid = description_.add_build_id(record);
      break;
    case finished_round_record:
      losses_.see_round();
      break;
    case event_update_record:
      description_.update_event(record);
      break;
    case feature_record: {
      const uint64_t feature = cursor.u64();
      is_valid = cursor.rest().empty() || description_.add_feature(feature, cursor.rest());
      break;
    }
    case compressed_record:
    case padded_compressed_record:
      if (may_decompress_ && !decompressor_) decompressor_.emplace(file());
      if (!decompressor_ || !may_decompress_) break;
      may_decompress_ =
          decompressor_->add(record.type == compressed_record ? record.body : cursor.take(cursor.u64()));
      if (!may_decompress_)
        note_damage("its compressed records are damaged, and cannot be read from here on");
      is_cut_ |= !may_decompress_;
      break;
    default:
      ++skipped_[record.type];
      if (record.type == auxtrace_record) return cursor.u64();
  }
  if (!is_valid) ++malformed_count_;
  return 0;
}

bool Scanner::add_kernel_record(RawRecord record) {
  std::optional<Origin> origin = attributes_.take_origin(record);
  if (!origin || origin->time_ns > INT64_MAX) return false;
  const Attribute& attribute = attributes_.all[origin->attribute];
  switch (record.type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
    case PERF_RECORD_COMM:
    case PERF_RECORD_FORK:
    case PERF_RECORD_KSYMBOL:
      return recording_.processes.add(record, attribute.has_origins ? origin->time_ns : previous_ns_,
                                      attributes_.machine);
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
      return losses_.see_loss(record, *origin, attributes_.machine);
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
      recording_.has_switches = true;
      [[fallthrough]];
    case PERF_RECORD_EXIT:
      if (record.is_switch() || attribute.has_switches) add_event(*origin, record.size);
      return true;
    default:
      ++skipped_[record.type];
      return true;
  }
}

bool Scanner::add_sample(const RawRecord& record) {
  const std::optional<Sample> sample = attributes_.sample_of(record);
  if (!sample) return false;
  if (sample->time_ns > INT64_MAX) {
    ++untimely_count_;
    return true;
  }
  add_event(*sample, record.size);
  recording_.processes.note_sampled(sample->pid);
  recording_.has_kernel_addresses |= record.mode() == PERF_RECORD_MISC_KERNEL;
  if (!sample->stack.empty() && !can_unwind(description_, *sample)) ++foreign_stack_count_;
  recording_.uses.resize(attributes_.all.size());
  if (!sample->counters.empty()) add_counters(*sample);
  recording_.uses[sample->attribute].has_samples = true;
  return true;
}

void Scanner::add_counters(const Sample& sample) {
  EventUse& use = recording_.uses[sample.attribute];
  for (size_t index = 0; index < sample.counters.size() / sample.counter_bytes; ++index) {
    const Counter counter = attributes_.counter_of(sample, index);
    if (!use.has_samples) use.counters.push_back(attributes_.with_id(counter.id).value_or(SIZE_MAX));
    Total& total = totals_[counter.key()];
    if (std::exchange(total.chunk, recording_.chunks.size()) != recording_.chunks.size())
      chunk_.counters.push_back({counter.id, total.value, counter.tid});
    total.value = counter.total;
  }
  const auto own = std::ranges::find(use.counters, sample.attribute);
  if (use.has_samples || own == use.counters.end()) return;
  use.own_counter = own - use.counters.begin();
  std::rotate(use.counters.begin(), own, own + 1);
}

void Scanner::add_event(const Origin& origin, uint16_t size) {
  const auto time_ns = static_cast<int64_t>(origin.time_ns);
  const bool goes_back = time_ns < std::exchange(previous_ns_, time_ns);
  if (offset_ - chunk_.offset >= (goes_back ? min_chunk_bytes : max_chunk_bytes)) end_chunk();
  if (chunk_.size == 0) chunk_ = {.file = static_cast<uint32_t>(file_), .offset = offset_};
  chunk_.size = static_cast<uint32_t>(offset_ + size - chunk_.offset);
  chunk_.first_ns = std::min(chunk_.first_ns, time_ns);
  chunk_.last_ns = std::max(chunk_.last_ns, time_ns);
  losses_.see_event(origin);
}

void Scanner::end_chunk() {
  if (chunk_.size != 0) recording_.chunks.push_back(std::exchange(chunk_, {}));
}

void Scanner::report_skipped() {
  const auto warn = [&](uint64_t count, std::string_view noun, std::string_view rest,
                        bool is_damage = false) {
    if (count == 0) return;
    recording_.warnings.push_back({recording_.files[0].path(),
                                   {},
                                   fmt::format("skipped {}: {}", format_count_of(count, noun), rest),
                                   is_damage});
  };
  for (const auto& [type, count] : skipped_) {
    const auto* const kind = std::ranges::find(skipped_kinds, type, &SkippedKind::type);
    const bool is_known = kind != std::end(skipped_kinds);
    const std::string name = is_known ? kind->name : fmt::format("type {}", type);
    recording_.skipped += fmt::format("{}{} {}", recording_.skipped.empty() ? "" : ", ", count, name);
    if (!is_known || kind->loss != nullptr)
      warn(count, name + " record", is_known ? kind->loss : "weft does not know that type");
  }
  warn(damage_count_ - std::min(damage_count_, max_reported_damage), "more damaged place", "not listed",
       true);
  warn(malformed_count_, "record", "too short, or of no event that the file describes", true);
  warn(untimely_count_, "sample", "they have no real time, like the totals of 'perf record --off-cpu'");
  warn(foreign_stack_count_, "stack dump",
       "weft unwinds only x86-64 code, so these have just their first frame");
}

void Scanner::finish() {
  recording_.uses.resize(attributes_.all.size());
  recording_.has_times = std::ranges::any_of(
      attributes_.all, [](const Attribute& event) { return event.has(PERF_SAMPLE_TIME); });
  if (description_.is_cut || is_cut_) recording_.whole_until_ns = losses_.whole_until_ns();
  if (std::ranges::any_of(attributes_.all, &Attribute::is_overwritten))
    recording_.whole_from_ns = losses_.latest_start_ns();
  recording_.losses = std::move(losses_).finish();
  if (!recording_.processes.finish(recording_.has_times)) {
    recording_.warnings.push_back(
        {recording_.files[0].path(),
         {},
         fmt::format("it has more than {} mappings, forks and names, and the rest are left out",
                     format_count(max_noted_records)),
         true});
  }
  report_skipped();
}

}  // namespace weft::perfdata
