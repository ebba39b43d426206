#include "capture/tracefs/pid_namespace.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <csignal>

namespace weft::capture {
namespace {

struct ForkRecord {
  perf_event_header header;
  uint32_t pid, parent_pid, tid, parent_tid;
  uint64_t time_ns;
};

}  // namespace

bool is_in_host_pid_namespace() {
  constexpr ino_t initial_namespace_inode = 0xeffffffc;
  struct stat status{};
  if (::stat("/proc/self/ns/pid", &status) == 0) return status.st_ino == initial_namespace_inode;
  // With /proc there but not that file, the kernel has no pid namespaces.
  return ::stat("/proc/self/ns", &status) == 0;
}

std::vector<ftrace::Field> thread_id_fields(const ftrace::EventFormat& format) {
  std::vector<ftrace::Field> fields;
  // A system call's arguments are already in the caller's terms.
  if (format.system == "syscalls") return fields;
  for (const ftrace::Field& field : format.fields) {
    if (field.type == "pid_t" && field.size == sizeof(pid_t)) fields.push_back(field);
  }
  return fields;
}

HostIds find_host_ids(const AvailableEvents& available, const Instance& instance,
                      std::vector<CpuBuffer>& buffers, pid_t pid) {
  const std::string name = "signal:signal_generate";
  const std::optional<KernelEvent> event = available.load(name);
  const ftrace::Field* const sender = event ? event->format.find("common_pid") : nullptr;
  const ftrace::Field* const receiver = event ? event->format.find("pid") : nullptr;
  std::optional<HostIds> ids;
  if (sender != nullptr && receiver != nullptr) {
    siginfo_t signal{};
    signal.si_signo = SIGURG;
    signal.si_code = SI_QUEUE;
    signal.si_errno = static_cast<int>(kernel_clock_ns() % INT32_MAX) | 0x10000;  // Tells ours from others.
    instance.set(event_folder(name) + "/filter", fmt::format("errno == {}", signal.si_errno));
    instance.set(event_folder(name) + "/enable", "1");
    ::syscall(SYS_rt_tgsigqueueinfo, pid, pid, SIGURG, &signal);
    instance.set(event_folder(name) + "/enable", "0");
    for (CpuBuffer& buffer : buffers) {
      buffer.read(UINT64_MAX, SIZE_MAX, [&](uint64_t, ftrace::Bytes record) {
        ids = {static_cast<uint32_t>(sender->read_integer(record, {})),
               static_cast<uint32_t>(receiver->read_integer(record, {}))};
      });
    }
  }
  if (ids) return *ids;
  throw Error(ESRCH, "cannot record kernel events from inside this pid namespace",
              fmt::format("the kernel did not reveal the host's id of process {}", pid),
              "run weft on the host");
}

ForkLog::ForkLog(pid_t pid)
    : rings_(PerfRing::open_all(256 << 10, 32 << 10, PerfRing::Waking::when_partly_full)) {
  perf_event_attr attributes = perf_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
  attributes.inherit = attributes.task = attributes.exclude_kernel = 1;
  for (const PerfRing& ring : rings_) {
    Descriptor event = open_perf_event(attributes, pid, static_cast<int>(ring.cpu()));
    if (!event) throw perf_error(errno, "new threads");
    ring.add_event(events_.emplace_back(std::move(event)));
  }
}

void ForkLog::read() {
  for (PerfRing& ring : rings_) {
    for (ring.refresh(); !ring.front().empty(); ring.pop()) {
      if (load<perf_event_header>(ring.front().data()).type != PERF_RECORD_FORK) continue;
      const auto record = load<ForkRecord>(ring.front().data());
      children_by_parent_and_time_[{record.parent_tid, record.time_ns}] = {record.pid, record.tid};
    }
    ring.release();
  }
}

std::optional<ForkLog::Child> ForkLog::take_child(uint32_t parent_tid, uint64_t time_ns) {
  auto entry = children_by_parent_and_time_.upper_bound({parent_tid, time_ns});
  if (entry == children_by_parent_and_time_.begin()) return std::nullopt;
  --entry;
  if (entry->first.first != parent_tid) return std::nullopt;
  return children_by_parent_and_time_.extract(entry).mapped();
}

void ForkLog::forget_before(uint64_t time_ns) {
  std::erase_if(children_by_parent_and_time_,
                [&](const auto& entry) { return entry.first.second < time_ns; });
}

}  // namespace weft::capture
