#include "capture/perf/processes.hpp"

#include <fmt/core.h>

#include "base/bytes.hpp"
#include "base/files.hpp"
#include "base/proc.hpp"
#include "capture/perf/cpus.hpp"
#include "capture/stacks/stack_holes.hpp"

namespace weft::capture {
namespace {

/// A thread still makes a few events after it has announced its exit.
constexpr uint64_t exit_grace_ns = 200'000'000;

struct MappingRecord {
  perf_event_header header;
  uint32_t pid, tid;
  uint64_t begin, size, offset;
  /// The device, then the inode; or a size, then from the fifth byte the build id.
  char file[24];
  uint32_t protection, flags;
};

struct TaskRecord {
  perf_event_header header;
  uint32_t pid, parent_pid, tid, parent_tid;
};

struct NameRecord {
  perf_event_header header;
  uint32_t pid, tid;
};

std::string_view text_after(std::span<const std::byte> record, size_t offset) {
  const std::string_view rest(reinterpret_cast<const char*>(record.data()) + offset, record.size() - offset);
  return rest.substr(0, rest.find('\0'));
}

std::array<char, 16> as_name(std::string_view text) {
  ctf_writer::Origin origin;
  origin.set_thread_name(text);
  return origin.thread_name;
}

}  // namespace

Processes::Processes(CodeFiles& files)
    // An ordinary user's locked memory is better spent on samples.
    : spaces_(files),
      rings_(
          PerfRing::open_all(::geteuid() == 0 ? 1 << 20 : 128 << 10, 32 << 10, PerfRing::Waking::at_once)) {}

bool Processes::follow(const PerfScope& scope, std::vector<Descriptor>& events) {
  perf_event_attr attributes = perf_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
  prepare_leader(attributes, scope);
  attributes.disabled = attributes.enable_on_exec;
  attributes.exclude_kernel = attributes.sample_id_all = 1;
  attributes.task = attributes.comm = attributes.comm_exec = attributes.mmap = attributes.mmap2 = 1;
  attributes.sample_type = PERF_SAMPLE_TIME;
  for (const PerfRing& ring : rings_) {
    if (!can_follow_on(scope, ring.cpu())) continue;
    const auto open = [&] {
      attributes.build_id = asks_for_build_ids_;
      return open_perf_event(attributes, scope, ring.cpu());
    };
    Descriptor event = open();
    if (!event && errno == EINVAL && std::exchange(asks_for_build_ids_, false)) event = open();
    if (!event && errno == ESRCH) return false;
    if (!event) throw perf_error(errno, scope.name(), scope);
    ring.add_event(events.emplace_back(std::move(event)));
  }
  is_whole_system_ = scope.is_per_cpu();
  if (scope.kind == PerfScope::launched && !thread_counts_.contains(scope.id)) start_empty(scope.id);
  return true;
}

void Processes::start_empty(uint32_t pid) {
  thread_counts_.try_emplace(pid);
  spaces_.start_empty(pid);
}

void Processes::read_running(uint32_t pid) {
  thread_counts_.try_emplace(pid);
  spaces_.doubt(pid);
  spaces_.add_from_proc(pid, now_ns_);
  for (const uint32_t tid : list_threads(pid)) thread(pid, tid);
}

void Processes::forget_process(uint32_t pid) {
  if (!thread_counts_.contains(pid)) return;
  std::vector<uint32_t> tids;
  for (const auto& [tid, known] : threads_) {
    if (known.pid == pid) tids.push_back(tid);
  }
  for (const uint32_t tid : tids) forget(tid);
  thread_counts_.erase(pid);
  spaces_.erase(pid);
}

uint64_t Processes::time_of(std::span<const std::byte> record) {
  return load<uint64_t>(record.last(sizeof(uint64_t)).data());
}

void Processes::apply(std::span<const std::byte> record, uint64_t time_ns, Output& output) {
  now_ns_ = time_ns;
  for (; !exits_.empty() && exits_.front().first + exit_grace_ns < time_ns; exits_.pop_front()) {
    const auto found = threads_.find(exits_.front().second);
    if (found != threads_.end() && found->second.exit_ns == exits_.front().first) forget(found->first);
  }
  const uint32_t type = load<perf_event_header>(record.data()).type;
  if (type == PERF_RECORD_MMAP2) add_mapping(record, time_ns);
  if (type == PERF_RECORD_FORK) add_child(record, time_ns);
  if (type == PERF_RECORD_COMM) rename(record);
  if (type == PERF_RECORD_EXIT) end_thread(record, output);
  if (type != PERF_RECORD_LOST) return;
  output.warn(
      "threads and libraries came and went faster than weft could follow; some stacks may be cut or lack "
      "names");
  for (auto& [tid, known] : threads_) known.is_in_exec = false;
  for (const auto& [pid, count] : thread_counts_) {
    spaces_.start_empty(pid);
    read_running(pid);
  }
}

void Processes::end_thread(std::span<const std::byte> record, Output& output) {
  const auto task = load<TaskRecord>(record.data());
  Thread& ended = thread(task.pid, task.tid);
  // The kernel takes a thread's events away, as if it had ended, when it runs a program that it may not read.
  if (commands && task.pid == task.tid && !ended.is_in_exec) commands->exit(now_ns_, task.pid);
  if (std::exchange(ended.is_in_exec, false)) {
    if (is_whole_system_) return;
    output.warn(fmt::format(
        "'{}' is a setuid or unreadable program, so the kernel gives no samples, probes or "
        "events with stacks or counters for it and its children; record it with sudo and -p, or -a",
        ended.name.data()));
  }
  ended.exit_ns = now_ns_;
  exits_.emplace_back(now_ns_, task.tid);
}

void Processes::add_mapping(std::span<const std::byte> record, uint64_t time_ns) {
  const auto given = load<MappingRecord>(record.data());
  if (given.pid == 0) return;  // It is outside our pid namespace.
  if (const auto known = threads_.find(given.tid); known != threads_.end()) {
    known->second.is_in_exec = false;
    if (known->second.lacks_command) log_command(given.pid, known->second, false);
  }
  Mapping mapping = {given.begin, given.begin + given.size, given.offset, time_ns,
                     mapping_path(text_after(record, sizeof given))};
  if ((given.header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) != 0) {
    mapping.identity = symbols::hexadecimal(std::string_view(given.file + 4, 20).substr(0, given.file[0]));
  } else {
    mapping.inode = load<uint64_t>(given.file + 8);
  }
  // This is the last thing that exec maps.
  if (mapping.path == "[vdso]") fill_first_stack(given.pid);
  thread_counts_.try_emplace(given.pid);
  if (const Mapping* const added = spaces_.add(given.pid, std::move(mapping))) on_mapping(given.pid, *added);
}

void Processes::add_child(std::span<const std::byte> record, uint64_t time_ns) {
  const auto task = load<TaskRecord>(record.data());
  ++birth_count_;
  if (task.tid == 0) return;
  forget(task.tid);
  if (task.pid != task.parent_pid) {
    thread_counts_.try_emplace(task.pid);
    spaces_.fork(task.parent_pid, task.pid, time_ns);
    on_fork(task.parent_pid, task.pid);
    if (commands) commands->start(time_ns, task.pid, task.parent_pid);
  } else if (!thread_counts_.contains(task.pid)) {
    start_empty(task.pid);
  }
  threads_[task.tid] = {task.pid, thread(task.parent_pid, task.parent_tid).name};
  ++thread_counts_[task.pid];
}

void Processes::rename(std::span<const std::byte> record) {
  const auto given = load<NameRecord>(record.data());
  if (given.tid == 0) return;
  const bool is_exec = (given.header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0;
  if (is_exec) start_empty(given.pid);
  Thread& renamed = thread(given.pid, given.tid);
  renamed.name = as_name(text_after(record, sizeof given));
  if (!is_exec) return;
  renamed.is_in_exec = true;
  // Another thread's exec takes over the id of the first, which has just announced its exit.
  renamed.exit_ns = 0;
  renamed.event_ids.clear();
  if (commands) log_command(given.pid, renamed, true);
}

/// perf reports only a new program's name. Its arguments are in /proc from the end of the exec until it
/// exits.
void Processes::log_command(uint32_t pid, Thread& thread, bool is_exec) {
  const std::string arguments = read_file(proc_folder_of(pid) + "/cmdline").value_or("");
  thread.lacks_command = arguments.empty();
  if (is_exec || !arguments.empty())
    commands->exec(now_ns_, pid, arguments.empty() ? std::string_view(thread.name.data()) : arguments);
}

Processes::Thread& Processes::thread(uint32_t pid, uint32_t tid) {
  const auto [place, is_new] = threads_.try_emplace(tid);
  if (is_new) {
    const std::string name = read_file(proc_folder_of(tid) + "/comm").value_or("");
    place->second = {pid, as_name(name.substr(0, name.rfind('\n')))};
    if (const auto count = thread_counts_.find(pid); count != thread_counts_.end()) ++count->second;
  }
  return place->second;
}

void Processes::forget(uint32_t tid) {
  const auto found = threads_.find(tid);
  if (found == threads_.end()) return;
  const auto count = thread_counts_.find(found->second.pid);
  if (count != thread_counts_.end() && count->second-- <= 1) {
    spaces_.erase(count->first);
    thread_counts_.erase(count);
  }
  threads_.erase(found);
  on_forget(tid);
}

bool Processes::is_duplicate(uint32_t tid, uint32_t cpu, const void* kind, uint64_t id) {
  const auto found = may_have_duplicates_ ? threads_.find(tid) : threads_.end();
  return found != threads_.end() && found->second.event_ids.try_emplace({cpu, kind}, id).first->second != id;
}

ctf_writer::Origin Processes::origin_of(uint32_t pid, uint32_t tid, uint32_t cpu) {
  // The idle task, a thread outside our pid namespace, or one that has just been reaped.
  if (tid == 0 || tid == UINT32_MAX || pid == UINT32_MAX) return {.cpu = cpu};
  return {pid, tid, cpu, thread(pid, tid).name};
}

}  // namespace weft::capture
