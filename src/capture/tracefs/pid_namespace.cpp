#include "capture/tracefs/pid_namespace.hpp"

#include <fmt/core.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <atomic>
#include <csignal>

namespace weft::capture {
namespace {

constexpr size_t ring_data_bytes = size_t{256} * 1024;

size_t ring_bytes() { return ::getpagesize() + ring_data_bytes; }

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

HostIds find_host_ids(const Catalogue& catalogue, const Instance& instance, std::vector<CpuBuffer>& buffers,
                      pid_t pid) {
  const std::string name = "signal:signal_generate";
  const std::optional<KernelEvent> event = catalogue.load(name);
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

ForkLog::ForkLog(pid_t pid, const std::vector<uint32_t>& cpus) {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_DUMMY;
  attributes.inherit = attributes.task = attributes.exclude_kernel = attributes.use_clockid = 1;
  attributes.clockid = CLOCK_MONOTONIC;
  for (const uint32_t cpu : cpus) {
    const Descriptor event(
        static_cast<int>(::syscall(SYS_perf_event_open, &attributes, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC)));
    if (!event && errno == ENODEV) continue;  // The CPU is offline.
    // The mapping keeps the event alive.
    void* const ring = event
                           ? ::mmap(nullptr, ring_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, event.get(), 0)
                           : MAP_FAILED;
    if (ring == MAP_FAILED) {
      const int code = errno;
      for (void* const mapped : rings_) ::munmap(mapped, ring_bytes());
      throw errno_error(code, "cannot use perf_event_open");
    }
    rings_.push_back(ring);
  }
}

ForkLog::~ForkLog() {
  for (void* const ring : rings_) ::munmap(ring, ring_bytes());
}

void ForkLog::read() {
  for (void* const ring : rings_) {
    auto& control = *static_cast<perf_event_mmap_page*>(ring);
    const std::byte* const data = static_cast<const std::byte*>(ring) + ::getpagesize();
    const uint64_t head = std::atomic_ref(control.data_head).load(std::memory_order_acquire);
    for (uint64_t tail = control.data_tail; tail < head;) {
      // Records are made of whole words, and may wrap between any two.
      uint64_t words[sizeof(ForkRecord) / 8];
      for (size_t index = 0; index < std::size(words); ++index) {
        words[index] = load<uint64_t>(data + (tail + index * 8) % ring_data_bytes);
      }
      const auto record = load<ForkRecord>(words);
      if (record.header.type == PERF_RECORD_FORK) {
        children_by_parent_and_time_[{record.parent_tid, record.time_ns}] = {record.pid, record.tid};
      }
      tail += record.header.size;
    }
    std::atomic_ref(control.data_tail).store(head, std::memory_order_release);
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
