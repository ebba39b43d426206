#include "formats/perfdata/processes.hpp"

#include <algorithm>
#include <utility>

#include "formats/perfdata/limits.hpp"
#include "symbols/elf_file.hpp"

namespace weft::perfdata {

bool Processes::add(const RawRecord& record, uint64_t time_ns, Machine machine) {
  has_too_many_ |= ++record_count_ > max_noted_records;
  if (has_too_many_) return true;
  Cursor cursor(record.body, machine);
  if (record.type == PERF_RECORD_KSYMBOL) {
    const uint64_t begin = cursor.u64(), size = cursor.u32();
    cursor.u16();
    if ((cursor.u16() & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER) == 0 && !cursor.is_short())
      kernel_symbols.push_back({begin, begin + size, std::string(ftrace::as_c_string(cursor.rest()))});
    return !cursor.is_short();
  }
  Change change = {.kind = Change::fork,
                   .number = static_cast<uint32_t>(changes_.size()),
                   .code = {.since_ns = time_ns, .pid = cursor.u32()}};
  if (record.type == PERF_RECORD_FORK) {
    change.parent_pid = cursor.u32();
    change.tid = cursor.u32();
    change.parent_tid = cursor.u32();
  } else if (record.type == PERF_RECORD_COMM) {
    change.kind = (record.misc & PERF_RECORD_MISC_COMM_EXEC) != 0 ? Change::exec : Change::rename;
    change.tid = cursor.u32();
    change.name = *texts_.emplace(ftrace::as_c_string(cursor.rest())).first;
  } else {
    add_mapping(record, cursor, change);
    return !cursor.is_short();
  }
  if (!cursor.is_short()) changes_.push_back(change);
  return !cursor.is_short();
}

void Processes::add_mapping(const RawRecord& record, Cursor& cursor, Change& change) {
  MappedCode& code = change.code;
  cursor.u32();
  code.begin = cursor.u64();
  code.end = code.begin + std::min(cursor.u64(), UINT64_MAX - code.begin);
  code.offset = cursor.u64();
  MappedFile file;
  if (record.type == PERF_RECORD_MMAP2 && (record.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) != 0) {
    const uint8_t size = cursor.u8();
    cursor.take(3);
    file.build_id = symbols::hexadecimal(ftrace::as_text(cursor.take(20)).substr(0, size));
  } else if (record.type == PERF_RECORD_MMAP2) {
    cursor.u64();  // The device, which stat gives otherwise on several file systems.
    file.inode = cursor.u64();
    file.generation = cursor.u64();
  }
  if (record.type == PERF_RECORD_MMAP2) cursor.u64();
  file.name = ftrace::as_c_string(cursor.rest());
  if (cursor.is_short() || (record.misc & PERF_RECORD_MISC_MMAP_DATA) != 0) return;
  code.file = &*files_.insert(std::move(file)).first;
  change.kind = Change::map;
  if (record.mode() == PERF_RECORD_MISC_KERNEL) kernel_mappings.push_back(code);
  if (record.mode() == PERF_RECORD_MISC_USER && code.end > code.begin) changes_.push_back(change);
}

void Processes::note_sampled(uint32_t pid) {
  if (std::exchange(last_sampled_, pid) != pid && sampled_.size() < max_noted_records) sampled_.insert(pid);
}

void Processes::keep(const MappedCode& code) {
  has_too_many_ |= mappings.size() == max_noted_records;
  if (mappings.size() < max_noted_records) mappings.push_back(code);
}

/// Where mappings overlap, the latest counts. So each is dated a nanosecond before the one that followed it.
void Processes::inherit(const Change& birth, const Change* newest_map) {
  uint64_t since_ns = birth.code.since_ns;
  for (const Change* map = newest_map; map != nullptr && !has_too_many_; map = map->earlier_map) {
    MappedCode code = map->code;
    code.pid = birth.code.pid;
    code.since_ns = since_ns -= since_ns != 0 ? 1 : 0;
    keep(code);
  }
}

bool Processes::finish(bool has_times) {
  std::ranges::sort(changes_, {},
                    [](const Change& change) { return std::pair(change.code.since_ns, change.number); });
  names_[0].push_back({0, "swapper"});
  std::unordered_map<uint32_t, const Change*> newest_maps;
  for (Change& change : changes_) {
    const uint32_t pid = change.code.pid;
    const auto time_ns = static_cast<int64_t>(change.code.since_ns);
    if (change.kind == Change::map) {
      change.earlier_map = std::exchange(newest_maps[pid], &change);
      if (sampled_.contains(pid)) keep(change.code);
      continue;
    }
    if (change.kind == Change::exec) newest_maps.erase(pid);
    if (change.kind != Change::fork) {
      names_[change.tid].push_back({time_ns, change.name});
    } else if (time_ns != 0 || !has_times) {
      // perf makes up a fork, with no time, for each process that was there before it started.
      const std::string_view name = name_of(change.parent_tid, time_ns);
      names_[change.tid].push_back({time_ns, name});
      if (pid == change.parent_pid) continue;
      const Change* const newest = newest_maps[pid] = newest_maps[change.parent_pid];
      if (sampled_.contains(pid)) inherit(change, newest);
    }
  }
  if (!has_times) forget_overlapping();
  changes_ = {};
  sampled_ = {};
  return !has_too_many_;
}

/// Without times, nothing tells which of two files at one address a sample was in.
void Processes::forget_overlapping() {
  std::ranges::sort(mappings, {}, [](const MappedCode& code) { return std::pair(code.pid, code.begin); });
  for (auto first = mappings.begin(); first != mappings.end();) {
    auto last = first + 1;
    bool do_agree = true;
    for (uint64_t end = first->end; last != mappings.end() && last->pid == first->pid && last->begin < end;
         ++last) {
      do_agree &= last->file == first->file && last->begin - last->offset == first->begin - first->offset;
      end = std::max(end, last->end);
    }
    for (; first != last; ++first) first->file = do_agree ? first->file : nullptr;
  }
}

std::string_view Processes::name_of(int64_t tid, int64_t time_ns) const {
  const auto found = names_.find(tid);
  if (found == names_.end()) return {};
  const auto after = std::ranges::upper_bound(found->second, time_ns, {}, &Name::since_ns);
  return after == found->second.begin() ? std::string_view() : after[-1].text;
}

}  // namespace weft::perfdata
