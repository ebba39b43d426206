#include "capture/bpf/process_table.hpp"

#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>

#include "capture/bpf/wait_fields.hpp"
#include "capture/kernel_clock.hpp"

namespace weft::capture {
namespace {

/// A process still makes a few stacks after it has announced its end.
constexpr uint64_t last_stacks_ns = 200'000'000;
/// Bounds what a compiler at run time costs, whose amount of code changes all the time.
constexpr uint64_t proc_look_period_ns = 20'000'000;

/// Every 64-bit process has the same one as ours.
uint64_t vdso_bytes() {
  static const uint64_t size = [] {
    for (const Mapping& mapping : read_mappings(::getpid())) {
      if (mapping.begin == ::getauxval(AT_SYSINFO_EHDR)) return mapping.end - mapping.begin;
    }
    return uint64_t{0};
  }();
  return size;
}

std::string path_of(const mapping_record& record) {
  if (record.path_size == 0) return {};
  const std::string path =
      join_path({record.path, std::min<size_t>(record.path_size, sizeof record.path)}, record.path_state);
  return path.starts_with('/') ? path : "/" + path;
}

uint64_t trace_time_of(uint64_t kernel_ns) { return kernel_ns + time_namespace_shift_ns(); }

}  // namespace

void ProcessTable::apply(const process_record& record) {
  const auto pid = static_cast<uint32_t>(record.pid);
  const uint64_t time_ns = record.header.time_ns;
  if (pid == 0) return;  // It is outside our pid namespace.
  forget_ended(time_ns);
  switch (record.header.kind) {
    case RECORD_FORK:
      add_child(record);
      return note_root(record);
    case RECORD_MAPPING:
    case RECORD_VDSO:
      add_mapping(reinterpret_cast<const mapping_record&>(record));
      return note_root(record);
    case RECORD_FOLLOWED:
      if (const auto known = processes_.find(pid); known != processes_.end() && known->second.ended_ns != 0)
        processes_.erase(known);
      find_or_read(pid, record.exec_id, time_ns);
      return note_root(record);
    default:
      // The other threads of a process can stay in a cgroup that one leaves, and it is then read again.
      if (const auto known = processes_.find(pid); known != processes_.end()) {
        known->second.ended_ns = time_ns;
        ended_.emplace_back(time_ns, pid);
      }
  }
}

void ProcessTable::note_root(const process_record& record) {
  Process& process = processes_.at(record.pid);
  if (std::exchange(process.root, record.root) != record.root) process.root_since_ns = record.header.time_ns;
}

/// A container's files can be had only through one of its processes, and a brief one may have gone.
void ProcessTable::seek_through_others(const process_record& record, Mapping& mapping) {
  constexpr size_t most_tries = 4;
  std::vector<std::pair<uint64_t, uint32_t>> others;
  for (const auto& [pid, process] : processes_) {
    if (process.root == record.root && process.ended_ns == 0) others.emplace_back(process.root_since_ns, pid);
  }
  // The oldest are the likeliest to be there still.
  std::ranges::sort(others);
  for (size_t index = 0; index < std::min(others.size(), most_tries) && !mapping.file; ++index)
    files_.seek(others[index].second, mapping);
}

void ProcessTable::forget_ended(uint64_t now_ns) {
  for (; !ended_.empty() && ended_.front().first + last_stacks_ns < now_ns; ended_.pop_front()) {
    const auto known = processes_.find(ended_.front().second);
    if (known == processes_.end() || known->second.ended_ns != ended_.front().first) continue;
    spaces_.erase(known->first);
    processes_.erase(known);
  }
}

void ProcessTable::forget_mappings() {
  for (auto& [pid, process] : processes_) process.is_stale = true;
}

void ProcessTable::doubt_mappings() {
  for (const auto& [pid, process] : processes_) spaces_.doubt(pid);
}

ProcessTable::Process& ProcessTable::find_or_read(uint32_t pid, uint64_t exec_id, uint64_t time_ns) {
  const auto [place, is_new] = processes_.try_emplace(pid);
  Process& process = place->second;
  if (is_new || process.is_stale) {
    process = {.exec_id = exec_id, .ended_ns = process.ended_ns};
    spaces_.start_empty(pid);
    spaces_.add_from_proc(pid, trace_time_of(time_ns));
  }
  return process;
}

void ProcessTable::add_child(const process_record& record) {
  const auto pid = static_cast<uint32_t>(record.pid);
  processes_.erase(pid);
  const auto parent = processes_.find(record.parent_pid);
  if (parent == processes_.end() || parent->second.is_stale) {
    find_or_read(pid, record.exec_id, record.header.time_ns);
    return;
  }
  processes_.emplace(pid, Process{.exec_id = record.exec_id, .code_pages = parent->second.code_pages});
  spaces_.fork(record.parent_pid, pid, trace_time_of(record.header.time_ns));
}

void ProcessTable::add_mapping(const mapping_record& record) {
  const auto pid = static_cast<uint32_t>(record.process.pid);
  const uint64_t time_ns = record.process.header.time_ns;
  Process& process = find_or_read(pid, record.process.exec_id, time_ns);
  if (process.exec_id != record.process.exec_id) {
    process = {.exec_id = record.process.exec_id};
    spaces_.start_empty(pid);
  }
  Mapping mapping = {.begin = record.begin, .since_ns = trace_time_of(time_ns)};
  if (record.process.header.kind == RECORD_VDSO) {
    if (record.begin == 0) return;
    mapping.end = record.begin + vdso_bytes();
    mapping.path = "[vdso]";
  } else {
    mapping.end = record.end;
    mapping.offset = record.offset;
    mapping.inode = record.inode;
    mapping.path = path_of(record);
  }
  Mapping* const added = spaces_.add(pid, std::move(mapping));
  if (added != nullptr && !added->file && !added->path.empty()) seek_through_others(record.process, *added);
}

AddressSpace* ProcessTable::space_of(const stack_record& stack) {
  if (stack.pid <= 0) return nullptr;
  const Process& process = find_or_read(stack.pid, stack.exec_id, stack.header.time_ns);
  if (process.exec_id != stack.exec_id) return nullptr;
  if (spaces_.is_doubted(stack.pid)) spaces_.add_from_proc(stack.pid, trace_time_of(stack.header.time_ns));
  return spaces_.find(stack.pid);
}

bool ProcessTable::find_new_code(const stack_record& stack) {
  Process& process = processes_.at(stack.pid);
  if (process.code_pages == stack.code_pages || stack.header.time_ns < process.next_look_ns) return false;
  process.code_pages = stack.code_pages;
  process.next_look_ns = stack.header.time_ns + proc_look_period_ns;
  return spaces_.add_from_proc(stack.pid, trace_time_of(stack.header.time_ns));
}

std::vector<uint32_t> ProcessTable::pids() const {
  std::vector<uint32_t> living;
  for (const auto& [pid, process] : processes_) {
    if (process.ended_ns == 0) living.push_back(pid);
  }
  return living;
}

}  // namespace weft::capture
