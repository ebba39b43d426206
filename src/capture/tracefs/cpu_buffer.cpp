#include "capture/tracefs/cpu_buffer.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

#include "base/clock.hpp"
#include "base/text.hpp"

namespace weft::capture {
namespace {

/// Drops that are counted within this time of each other are reported as one loss.
constexpr uint64_t merge_window_ns = 1'000'000;

}  // namespace

CpuBuffer::CpuBuffer(const Instance& instance, uint32_t cpu)
    : cpu_(cpu),
      layout_(instance.page_layout()),
      capacity_bytes_(instance.cpu_buffer_bytes()),
      pipe_(instance.folder().open(fmt::format("per_cpu/cpu{}/trace_pipe_raw", cpu), O_RDONLY | O_NONBLOCK)),
      counters_(instance.folder().open(fmt::format("per_cpu/cpu{}/stats", cpu), O_RDONLY)),
      page_(layout_.page_bytes) {
  if (!pipe_ || !counters_) {
    const int code = errno;
    throw errno_error(code, fmt::format("cannot open the kernel's buffer for CPU {}", cpu),
                      code == EMFILE ? "raise the limit with 'ulimit -n'" : "");
  }
}

bool CpuBuffer::read_page() {
  const uint64_t before_ns = kernel_clock_ns();
  ssize_t size = 0;
  do {
    size = ::read(pipe_.get(), page_.data(), page_.size());
  } while (size < 0 && errno == EINTR);
  // A CPU has no ring until it is online.
  has_ring_ = size >= 0 || errno != ENODEV;
  if (size < 0 && errno != EAGAIN && has_ring_) {
    const int code = errno;
    throw errno_error(code, fmt::format("cannot read the kernel's buffer for CPU {}", cpu_));
  }
  if (size <= 0) {
    pass_boundary(never_ns);
    return false;
  }
  if (kernel_clock_ns() >= not_full_until_ns_) check_counters(before_ns);
  walker_ = ftrace::PageWalker({page_.data(), static_cast<size_t>(size)}, layout_);
  has_record_ = walker_.next();
  if (has_record_) pass_boundary(walker_.time());
  return true;
}

void CpuBuffer::check_counters(uint64_t from_ns) {
  char block[512];
  const ssize_t size = ::pread(counters_.get(), block, sizeof block, 0);
  if (size <= 0) return;
  const uint64_t now_ns = kernel_clock_ns();
  const auto counter = [&](std::string_view label) {
    return number_after({block, static_cast<size_t>(size)}, label).value_or(0);
  };
  // No CPU writes more than a byte a nanosecond, and pages may be half padding.
  not_full_until_ns_ = from_ns + capacity_bytes_ / 2 - std::min(capacity_bytes_ / 2, counter("bytes:"));

  const uint64_t drops = counter("\noverrun:") + counter("commit overrun:") + counter("dropped events:");
  if (drops <= counted_drops_) return;
  if (drop_windows_.empty() || now_ns - drop_windows_.back().from_ns > merge_window_ns) {
    drop_windows_.push_back({from_ns, now_ns, {from_ns, now_ns, 0}});
  }
  drop_windows_.back().until_ns = now_ns;
  drop_windows_.back().gap.count += drops - std::exchange(counted_drops_, drops);
}

void CpuBuffer::pass_boundary(uint64_t next_record_ns) {
  for (; !drop_windows_.empty() && next_record_ns >= drop_windows_.front().from_ns;
       drop_windows_.pop_front()) {
    DropWindow& window = drop_windows_.front();
    if (latest_ns_ <= window.until_ns) {
      if (!std::exchange(window.has_boundary, true) && latest_ns_ != 0) window.gap.begin_ns = latest_ns_;
      window.gap.end_ns = std::min(next_record_ns, window.until_ns);
    }
    if (next_record_ns < window.until_ns) break;
    placed_.push_back(window.gap);
  }
}

void CpuBuffer::finish() {
  check_counters(kernel_clock_ns());
  pass_boundary(never_ns);
}

std::vector<CpuBuffer> open_cpu_buffers(const Instance& instance) {
  std::vector<CpuBuffer> buffers;
  const std::vector<uint32_t> cpus = instance.cpus();
  buffers.reserve(cpus.size());
  for (const uint32_t cpu : cpus) buffers.emplace_back(instance, cpu);
  return buffers;
}

}  // namespace weft::capture
