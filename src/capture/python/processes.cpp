#include "capture/python/processes.hpp"

#include <bpf/bpf.h>
#include <fmt/core.h>

#include "symbols/binary.hpp"

namespace weft::capture {
namespace {

bool is_named_python(const Mapping& mapping) {
  return symbols::base_name(mapping.path).find("python") != std::string_view::npos;
}

}  // namespace

PythonProcess::PythonProcess(const Mapping& mapping, const PythonInterpreter& interpreter)
    : settings_{.runtime = mapping.bias.value_or(0) + interpreter.runtime_address,
                .layout = interpreter.layout},
      task_layout_(interpreter.task_layout),
      file_(mapping.file),
      is_embedded_(!is_named_python(mapping)) {}

void PythonProcess::assign(const process_record& record) {
  settings_.exec_id = record.exec_id;
  settings_.salt = record.header.time_ns;
}

bool PythonProcess::holds(uint64_t address, AddressSpace& space) const {
  const Mapping* const mapping = space.find(address);
  return mapping != nullptr && mapping->file == file_;
}

void PythonProcess::see(const python_thread& thread, int32_t tid) {
  constexpr size_t most_threads = 1 << 16;
  if (tids_.size() == most_threads) tids_.clear();
  if (thread.own_id != static_cast<uint64_t>(tid)) tids_[thread.own_id] = tid;
  if (thread.is_saved != 0) return;
  // A finaliser can let other threads run during a collection. Each has had to wait for the GIL, and the
  // stack of that wait still shows the collector as the last holder.
  collector_ = thread.is_collecting == 0 ? 0 : collector_ != 0 ? collector_ : thread.holder;
}

int32_t PythonProcess::holder_of_gil(const python_thread& thread, int32_t tid) const {
  if (thread.holder == thread.state) return 0;
  if (const auto found = tids_.find(thread.holder_own_id); found != tids_.end()) return found->second;
  return thread.own_id == static_cast<uint64_t>(tid) ? static_cast<int32_t>(thread.holder_own_id) : 0;
}

void PythonProcesses::apply(const process_record& record) {
  const auto pid = static_cast<uint32_t>(record.pid);
  if (record.header.kind == RECORD_PROCESS_END) {
    const auto known = processes_.find(pid);
    if (known == processes_.end()) return;
    ::bpf_map_delete_elem(map_, &pid);
    processes_.erase(known);
    return;
  }
  AddressSpace* const space = table_.space_of(pid);
  if (space == nullptr) return;
  if (record.header.kind == RECORD_MAPPING) {
    if (Mapping* const mapping = space->find(reinterpret_cast<const mapping_record&>(record).begin))
      look_at(record, *mapping);
  } else if (record.header.kind == RECORD_FORK && record.parent_pid != 0) {
    const auto parent = processes_.find(record.parent_pid);
    // The programs have given the child whatever entry its parent had, which must go when it ends.
    if (parent != processes_.end()) processes_.insert_or_assign(pid, Known{record.exec_id});
    if (const PythonProcess* const python = find(record.parent_pid, record.exec_id)) add(record, *python);
  } else if (record.header.kind == RECORD_FORK || record.header.kind == RECORD_FOLLOWED) {
    // Each thread of a running process has such a record.
    const auto [place, is_new] = processes_.try_emplace(pid, Known{record.exec_id});
    if (is_new || place->second.exec_id != record.exec_id) look_through(record, *space);
  }
}

PythonProcess* PythonProcesses::find(uint32_t pid, uint64_t exec_id) {
  const auto found = processes_.find(pid);
  if (found == processes_.end() || found->second.exec_id != exec_id) return nullptr;
  std::optional<PythonProcess>& python = found->second.python;
  return python ? &*python : nullptr;
}

const PythonProcess* PythonProcesses::latest(uint32_t pid) const {
  const auto found = processes_.find(pid);
  if (found == processes_.end()) return nullptr;
  const std::optional<PythonProcess>& python = found->second.python;
  return python ? &*python : nullptr;
}

/// Opening every library of every process would delay the start, so only the program and the likely ones are.
void PythonProcesses::look_through(const process_record& record, AddressSpace& space) {
  bool is_program = true;
  for (Mapping& mapping : space.mappings()) {
    if (!mapping.path.starts_with('/')) continue;
    if ((std::exchange(is_program, false) || is_named_python(mapping)) && look_at(record, mapping)) return;
  }
}

bool PythonProcesses::look_at(const process_record& record, Mapping& mapping) {
  if (!mapping.was_sought) files_.seek(record.pid, mapping);
  if (!mapping.file || !mapping.bias) return false;
  constexpr size_t most_files = 4096;
  if (interpreters_.size() == most_files) interpreters_.clear();
  const auto [place, is_new] = interpreters_.try_emplace(mapping.file->identity());
  std::optional<PythonInterpreter>& interpreter = place->second;
  if (const auto file = is_new ? mapping.file->reopen() : nullptr) interpreter = find_python(*file);
  if (!interpreter) return false;
  if (interpreter->refusal.empty()) {
    add(record, PythonProcess(mapping, *interpreter));
  } else if (is_new) {
    output_.warn(
        fmt::format("stacks will have the native frames of {}, not Python's\n  cause: {}\n  next: use a "
                    "standard build of CPython 3.11 to 3.14",
                    mapping.path, interpreter->refusal));
  }
  return true;
}

void PythonProcesses::add(const process_record& record, PythonProcess process) {
  process.assign(record);
  const python_process settings = process.settings();
  processes_.insert_or_assign(record.pid, Known{record.exec_id, std::move(process)});
  if (::bpf_map_update_elem(map_, &record.pid, &settings, BPF_ANY) != 0)
    output_.warn("there are too many Python processes, so some have native frames in place of Python's");
}

}  // namespace weft::capture
