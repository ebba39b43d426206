#include "capture/perf/perf_ring.hpp"

#include <fmt/core.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <thread>

#include "base/bytes.hpp"
#include "base/units.hpp"
#include "capture/kernel_buffers.hpp"
#include "capture/perf/cpus.hpp"

namespace weft::capture {
namespace {

const size_t page_bytes = ::getpagesize();

Descriptor open_owner(uint32_t cpu, uint64_t watermark_bytes) {
  perf_event_attr attributes = perf_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
  attributes.disabled = attributes.exclude_kernel = attributes.watermark = 1;
  attributes.wakeup_watermark = static_cast<uint32_t>(std::min<uint64_t>(watermark_bytes, UINT32_MAX));
  Descriptor owner = open_perf_event(attributes, 0, static_cast<int>(cpu));
  if (!owner) throw perf_error(errno, "samples, probes or kernel events with stacks or counters");
  return owner;
}

}  // namespace

std::vector<PerfRing> PerfRing::open_all(uint64_t wanted_bytes, uint64_t least_bytes, Waking waking) {
  const std::vector<uint32_t> cpus = present_cpus();
  check_kernel_buffers(wanted_bytes, cpus.size());
  least_bytes = std::bit_ceil(std::max(least_bytes, page_bytes));
  for (uint64_t size = std::max(std::bit_floor(wanted_bytes), least_bytes); size >= least_bytes; size /= 2) {
    std::vector<PerfRing> rings;
    for (const uint32_t cpu : cpus) {
      Descriptor owner = open_owner(cpu, waking == Waking::at_once ? 1 : size / 8);
      void* const memory =
          ::mmap(nullptr, page_bytes + size, PROT_READ | PROT_WRITE, MAP_SHARED, owner.get(), 0);
      if (memory == MAP_FAILED) break;
      rings.push_back(PerfRing(cpu, std::move(owner), memory, size));
    }
    if (rings.size() == cpus.size()) return rings;
  }
  throw Error(EPERM, fmt::format("cannot get a perf buffer of {} for each CPU", format_size(least_bytes)),
              "the limit on locked memory has been reached, perhaps by another recording",
              "raise 'ulimit -l' or kernel.perf_event_mlock_kb, or run weft with sudo");
}

PerfRing::PerfRing(uint32_t cpu, Descriptor owner, void* memory, uint64_t size)
    : cpu_(cpu),
      owner_(std::move(owner)),
      control_(static_cast<perf_event_mmap_page*>(memory)),
      size_(size) {}

PerfRing::PerfRing(PerfRing&& other) noexcept
    : cpu_(other.cpu_),
      owner_(std::move(other.owner_)),
      control_(std::exchange(other.control_, nullptr)),
      size_(other.size_),
      head_(other.head_),
      tail_(other.tail_) {}

PerfRing::~PerfRing() {
  if (control_ != nullptr) ::munmap(control_, page_bytes + size_);
}

void PerfRing::add_event(const Descriptor& event) const {
  if (::ioctl(event.get(), PERF_EVENT_IOC_SET_OUTPUT, owner_.get()) != 0)
    throw perf_error(errno, "into a perf buffer");
}

void PerfRing::release() {
  const uint64_t earlier = std::atomic_ref(control_->data_tail).exchange(tail_);
  has_been_nearly_full_ |= std::atomic_ref(control_->data_head).load() - earlier + UINT16_MAX >= size_;
}

void PerfRing::flush_lost_record() const {
  if (!has_been_nearly_full_) return;
  std::thread([this] {
    std::vector<cpu_set_t> cpus(cpu_ / CPU_SETSIZE + 1);
    const size_t size = cpus.size() * sizeof(cpu_set_t);
    CPU_SET_S(cpu_, size, cpus.data());
    perf_event_attr attributes = perf_attributes(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    attributes.exclude_kernel = attributes.comm = 1;
    const Descriptor renamings = open_perf_event(attributes, 0, static_cast<int>(cpu_));
    if (::ioctl(renamings.get(), PERF_EVENT_IOC_SET_OUTPUT, owner_.get()) == 0 &&
        ::sched_setaffinity(0, size, cpus.data()) == 0)
      ::prctl(PR_SET_NAME, "weft");
  }).join();
}

void PerfRing::refresh() { head_ = std::atomic_ref(control_->data_head).load(std::memory_order_acquire); }

std::span<const std::byte> PerfRing::front() {
  if (!front_.empty() || tail_ >= head_) return front_;
  const std::byte* const data = reinterpret_cast<const std::byte*>(control_) + page_bytes;
  const uint64_t offset = tail_ & (size_ - 1);
  const size_t size = load<perf_event_header>(data + offset).size;
  if (offset + size <= size_) return front_ = {data + offset, size};
  unwrapped_.assign(data + offset, data + size_);
  unwrapped_.insert(unwrapped_.end(), data, data + (offset + size - size_));
  return front_ = unwrapped_;
}

}  // namespace weft::capture
