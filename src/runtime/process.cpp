#include "runtime/process.hpp"

#include <algorithm>
#include <bit>
#include <cerrno>

namespace weft::runtime {
namespace {

constexpr uint32_t min_writers = 128;

/// After a fork the parent's zeroed Process stays mapped, since the thread that forked still points into it.
std::atomic<Process*> latest_process;

}  // namespace

Process* current_process() {
  Process* const process = latest_process.load(std::memory_order_acquire);
  return process != nullptr && process->is_this_process ? process : nullptr;
}

int map_process(uint32_t writer_count) {
  void* address = nullptr;
  if (current_process() == nullptr) {
    if (const int failure = map_wiped_memory(sizeof(Process), address)) return failure;
    static_cast<Process*>(address)->is_this_process = true;
    latest_process.store(static_cast<Process*>(address), std::memory_order_release);
  }
  Segments& writers = current_process()->writers;
  const size_t size =
      std::bit_ceil(std::clamp(writer_count, min_writers, Process::max_writers)) * sizeof(Writer);
  if (size <= writers.size()) return 0;
  if (const int failure = map_wiped_memory(size - writers.size(), address)) return failure;
  writers.add(static_cast<char*>(address), size);
  return 0;
}

void unmap_process() {
  Process* const process = current_process();
  if (process == nullptr) return;
  latest_process.store(nullptr, std::memory_order_relaxed);
  for (const Segments::Segment& segment : process->writers)
    unmap_memory(segment.address, segment.end - segment.begin);
  if (!process->must_stay_mapped) unmap_memory(process, sizeof(Process));
}

bool has_busy_writer(const Process& process, const MappedRing* ring) {
  for (uint32_t index = process.writers_used.load(); index-- > 0;) {
    const Writer& writer = process.writer(index);
    if (writer.busy_frame() != 0 && (ring == nullptr || writer.ring.load() == ring)) return true;
  }
  return false;
}

}  // namespace weft::runtime
