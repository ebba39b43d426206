#include "capture/go/wake_probes.hpp"

#include <fmt/core.h>

#include <cstring>

#include "base/files.hpp"
#include "base/text.hpp"
#include "capture/perf/event.hpp"

namespace weft::capture {
namespace {

/// What a hit takes from its probe's budget, which grows with the clock: 5,000 a second.
constexpr uint64_t wake_price_ns = 200'000;
constexpr uint64_t wake_credit_ns = 400'000'000;
/// A probe that has overspent tends to do so again.
constexpr uint64_t least_rest_ns = 2'000'000'000;

}  // namespace

WakeProbes::WakeProbes(const BpfPrograms& programs, uint32_t pid, std::unique_ptr<symbols::ElfFile> file,
                       const GoRuntime& runtime)
    : programs_(programs), pid_(pid), file_(std::move(file)) {
  for (const uint64_t offset : runtime.wake_offsets) sites_.push_back({offset, insert(offset)});
}

/// Empty if the process has gone.
Descriptor WakeProbes::insert(uint64_t offset) const {
  const auto type = leading_number(read_file("/sys/bus/event_source/devices/uprobe/type").value_or(""));
  if (!type) throw Error(ENOSYS, "cannot put a probe", "perf has no uprobes here", "");
  const std::string path = fmt::format("/proc/self/fd/{}", file_->descriptor());
  perf_event_attr attributes = perf_attributes(static_cast<uint32_t>(*type), 0);
  attributes.uprobe_path = reinterpret_cast<uint64_t>(path.c_str());
  attributes.probe_offset = offset;
  Descriptor event = open_perf_event(attributes, static_cast<pid_t>(pid_), -1);
  if (!event && errno != ESRCH)
    throw Error(errno, "cannot put a probe",
                fmt::format("the kernel refused a uprobe: {}", std::strerror(errno)), "");
  if (event) programs_.attach_to_perf_event("on_goroutine_wake", event);
  return event;
}

bool WakeProbes::Site::has_settled() {
  if (!change.valid()) return true;
  if (change.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return false;
  event = change.get();
  return true;
}

void WakeProbes::Site::start_removal() {
  change = std::async(std::launch::async, [number = event.release()] {
    ::close(number);
    return Descriptor();
  });
}

void WakeProbes::govern(const go_process& process, uint64_t now_ns) {
  for (size_t index = 0; index < sites_.size(); ++index) {
    Site& site = sites_[index];
    const uint64_t count = process.wake_counts[index];
    // CPUs that count at once can lose a few hits, and so make the count fall.
    if (count > site.hit_count) {
      site.spent_until_ns = std::max(site.spent_until_ns, now_ns) + (count - site.hit_count) * wake_price_ns;
      site.hit_count = count;
    }
    if (!site.has_settled()) continue;
    if (site.event && site.spent_until_ns > now_ns + wake_credit_ns) {
      site.spent_until_ns = std::max(site.spent_until_ns, now_ns + least_rest_ns);
      site.start_removal();
    } else if (!site.event && site.spent_until_ns <= now_ns) {
      site.spent_until_ns = now_ns + wake_credit_ns / 2;
      site.change = std::async(std::launch::async, [this, offset = site.offset] {
        try {
          return insert(offset);
        } catch (const Error&) {
          return Descriptor();  // Its waits have no waker, as before, until the next try.
        }
      });
    }
  }
}

bool WakeProbes::remove() {
  bool is_done = true;
  for (Site& site : sites_) {
    if (site.has_settled() && site.event) site.start_removal();
    is_done &= !site.change.valid();
  }
  return is_done;
}

}  // namespace weft::capture
