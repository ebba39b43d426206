#include "capture/go/processes.hpp"

#include <bpf/bpf.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

#include "capture/go/wake_probes.hpp"
#include "capture/kernel_clock.hpp"
#include "capture/launch.hpp"
#include "capture/perf/sample_events.hpp"

namespace weft::capture {
namespace {

/// So many of a recording's first Go processes get probes at once. A build can start thousands, so any later
/// one gets them only when it has read a request.
constexpr uint32_t eagerly_probed_count = 4;
constexpr ptrdiff_t max_probed_count = 32;
constexpr uint64_t governing_period_ns = 20'000'000;
/// Of a process that has yet to exec its Go program.
constexpr uint64_t awaited_exec_id = UINT64_MAX;

}  // namespace

GoProcesses::GoProcesses(Output& output, const BpfPlan& plan, Tools tools)
    : output_(output),
      tools_(std::move(tools)),
      writer_(output, plan),
      process_map_(tools_.programs.map("go_processes")),
      goroutine_map_(tools_.programs.map("goroutines")) {}

GoProcesses::~GoProcesses() = default;

void GoProcesses::await_launch(uint32_t pid, std::string_view command) {
  // The program may come after one such as env or taskset.
  for (size_t begin = 0, end = 0; begin < command.size(); begin = end + 1) {
    end = std::min(command.find('\0', begin), command.size());
    const std::optional<std::string> path = find_program(std::string(command.substr(begin, end - begin)));
    std::unique_ptr<symbols::ElfFile> file = path ? symbols::ElfFile::open(*path) : nullptr;
    std::optional<GoRuntime> runtime = file ? find_go_runtime(*file) : std::nullopt;
    struct stat status{};
    if (!runtime || !runtime->refusal.empty() || ::fstat(file->descriptor(), &status) != 0) continue;
    const go_process entry = {.layout = runtime->layout,
                              .exec_id = awaited_exec_id,
                              .pid = static_cast<int32_t>(pid),
                              .awaited_inode = status.st_ino,
                              .text_offset = file->offset_of_address(runtime->layout.text).value_or(0)};
    if (Process* const process = add(entry, std::make_shared<GoRuntime>(std::move(*runtime))))
      add_probes(pid, *process, std::move(file));
    return;
  }
}

void GoProcesses::apply(const process_record& record) {
  const auto pid = static_cast<uint32_t>(record.pid);
  const uint8_t kind = record.header.kind;
  const auto known = processes_.find(pid);
  if (known != processes_.end() && (kind == RECORD_PROCESS_END || record.exec_id > known->second.exec_id))
    remove(pid, record.header.time_ns);
  if (kind == RECORD_PROCESS_END || kind == RECORD_FORK) seen_exec_ids_.erase(pid);
  // Go's children do nothing but exec.
  if (kind == RECORD_FORK && record.parent_pid != 0) seen_exec_ids_[pid] = record.exec_id;
  AddressSpace* const space = tools_.table.space_of(pid);
  const auto seen = seen_exec_ids_.find(pid);
  if (space == nullptr || (seen != seen_exec_ids_.end() && seen->second == record.exec_id)) return;
  // A program is the first code that an exec maps, and lies below its libraries.
  if (kind == RECORD_MAPPING) {
    if (Mapping* const mapping = space->find(reinterpret_cast<const mapping_record&>(record).begin))
      look_at(record, *mapping);
  } else if (kind == RECORD_FOLLOWED || kind == RECORD_FORK) {
    const auto program = std::ranges::find_if(
        space->mappings(), [](const Mapping& mapping) { return mapping.path.starts_with('/'); });
    if (program != space->mappings().end()) look_at(record, *program);
  }
}

void GoProcesses::look_at(const process_record& record, Mapping& mapping) {
  if (!mapping.was_sought) tools_.files.seek(record.pid, mapping);
  seen_exec_ids_[record.pid] = record.exec_id;
  if (!mapping.file || !mapping.bias) return;
  if (!has_begun_as_awaited(record) && !add_if_go(record, mapping)) return;
  if (!std::exchange(mapping.is_logged, true)) tools_.log.add(record.pid, mapping);
}

bool GoProcesses::has_begun_as_awaited(const process_record& record) {
  const auto known = processes_.find(record.pid);
  go_process entry;
  if (known == processes_.end() || known->second.exec_id != awaited_exec_id ||
      ::bpf_map_lookup_elem(process_map_, &record.pid, &entry) != 0 || entry.exec_id != record.exec_id)
    return false;
  known->second.exec_id = record.exec_id;
  return true;
}

bool GoProcesses::add_if_go(const process_record& record, const Mapping& mapping) {
  constexpr size_t most_files = 4096;
  if (runtimes_.size() == most_files) runtimes_.clear();
  const auto [place, is_new] = runtimes_.try_emplace(mapping.file->identity());
  const std::unique_ptr<symbols::ElfFile> file = is_new ? mapping.file->reopen() : nullptr;
  if (std::optional<GoRuntime> runtime = file ? find_go_runtime(*file) : std::nullopt) {
    if (!runtime->refusal.empty()) {
      output_.warn(
          fmt::format("the goroutines of {} cannot be followed, so the time of its requests will be unknown\n"
                      "  cause: {}\n  next: build it with a release of Go from 1.18 to 1.26",
                      mapping.path, runtime->refusal));
    }
    place->second = std::make_shared<GoRuntime>(std::move(*runtime));
  }
  const std::shared_ptr<const GoRuntime> runtime = place->second;
  if (!runtime) return false;
  // This program is not the one that was awaited.
  if (processes_.contains(record.pid)) remove(record.pid, record.header.time_ns);
  go_process entry = {runtime->layout, record.exec_id, record.pid};
  relocate_go_layout(&entry.layout, mapping.bias.value_or(0));
  Process* const process = add(entry, runtime);
  if (process == nullptr) return false;
  tools_.on_late(record.pid, kernel_clock_ns());
  if (runtime->refusal.empty()) process->file = mapping.file;
  if (last_serial_ <= eagerly_probed_count) add_probes(record.pid, *process);
  return true;
}

GoProcesses::Process* GoProcesses::add(go_process entry, std::shared_ptr<const GoRuntime> runtime) {
  entry.serial = ++last_serial_;
  if (::bpf_map_update_elem(process_map_, &entry.pid, &entry, BPF_ANY) != 0) {
    output_.warn("there are too many Go processes, so some are explained by thread, and not by goroutine");
    return nullptr;
  }
  if (last_serial_ == 1) tools_.on_first();
  return &(processes_[entry.pid] = {entry.exec_id, std::move(runtime)});
}

void GoProcesses::remove(uint32_t pid, uint64_t time_ns) {
  write_states(pid, time_ns);
  ::bpf_map_delete_elem(process_map_, &pid);
  if (std::unique_ptr<WakeProbes>& probes = processes_.at(pid).probes) retiring_.push_back(std::move(probes));
  processes_.erase(pid);
}

void GoProcesses::add_probes(uint32_t pid, Process& process) {
  const auto has_probes = [](const auto& entry) { return entry.second.probes != nullptr; };
  if (!process.file || !may_add_probes_ || std::ranges::count_if(processes_, has_probes) >= max_probed_count)
    return;
  add_probes(pid, process, std::exchange(process.file, nullptr)->reopen());
}

void GoProcesses::add_probes(uint32_t pid, Process& process, std::unique_ptr<symbols::ElfFile> file) {
  try {
    if (file)
      process.probes = std::make_unique<WakeProbes>(tools_.programs, pid, std::move(file), *process.runtime);
  } catch (const Error& error) {
    may_add_probes_ = false;
    output_.warn(
        fmt::format("the waits of goroutines will have no wakers\n  cause: {}\n  next: run weft with "
                    "CAP_SYS_ADMIN, on a kernel with CONFIG_UPROBE_EVENTS",
                    error.cause()));
  }
}

void GoProcesses::govern_probes(uint64_t now_ns) {
  if (now_ns < governed_ns_ + governing_period_ns) return;
  governed_ns_ = now_ns;
  std::erase_if(retiring_, [](const std::unique_ptr<WakeProbes>& probes) { return probes->remove(); });
  for (auto& [pid, process] : processes_) {
    go_process entry;
    if (::bpf_map_lookup_elem(process_map_, &pid, &entry) != 0) continue;
    if (entry.has_served != 0) add_probes(pid, process);
    if (process.probes) process.probes->govern(entry, now_ns);
  }
}

void GoProcesses::stop() {
  may_add_probes_ = false;
  for (auto& [pid, process] : processes_) {
    if (process.probes) retiring_.push_back(std::move(process.probes));
  }
  for (const std::unique_ptr<WakeProbes>& probes : retiring_) probes->remove();
}

std::vector<go_key> GoProcesses::list_goroutines() const {
  std::vector<go_key> keys;
  // The listing starts again if the programs remove the key that it has got to.
  for (go_key key{};
       keys.size() < size_t{2} * WEFT_GOROUTINES &&
       ::bpf_map_get_next_key(goroutine_map_, keys.empty() ? nullptr : &keys.back(), &key) == 0;)
    keys.push_back(key);
  return keys;
}

void GoProcesses::forget_goroutines() {
  for (const go_key& key : list_goroutines()) ::bpf_map_delete_elem(goroutine_map_, &key);
}

void GoProcesses::write_states(std::optional<uint32_t> ended_pid, uint64_t time_ns) {
  std::vector<go_key> keys = list_goroutines();
  std::ranges::sort(keys, {}, &go_key::pid);
  go_process process{};
  for (const go_key& key : keys) {
    if (ended_pid && static_cast<uint32_t>(key.pid) != ended_pid) continue;
    if (process.pid != key.pid && ::bpf_map_lookup_elem(process_map_, &key.pid, &process) != 0) continue;
    goroutine_record record = {.header = {.time_ns = time_ns, .kind = RECORD_GOROUTINE},
                               .pid = key.pid,
                               .text = process.layout.text};
    const goroutine& state = record.goroutine;
    if (key.serial != process.serial || ::bpf_map_lookup_elem(goroutine_map_, &key, &record.goroutine) != 0)
      continue;
    if (ended_pid) ::bpf_map_delete_elem(goroutine_map_, &key);
    record.until_ns = goroutine_known_until(&process, &state, time_ns);
    if (state.signature % GOROUTINE_STATE_ROOM == state.state &&
        record.until_ns >= state.since_ns + WEFT_GO_LEAST_NS)
      writer_.write(record);
  }
}

}  // namespace weft::capture
