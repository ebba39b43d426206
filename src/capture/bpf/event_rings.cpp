#include "capture/bpf/event_rings.hpp"

#include <sys/mman.h>

#include "base/error.hpp"

namespace weft::capture {

void EventRings::Unmapper::operator()(std::byte* bytes) const { ::munmap(bytes, size); }

EventRings::EventRings(int map, const settings& values)
    : ring_bytes_(values.ring_bytes),
      value_bytes_(map_value_bytes(values)),
      salt_(values.stamp_salt),
      ring_count_(values.ring_count) {
  const size_t size = ring_count_ * value_bytes_;
  void* const address = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, map, 0);
  if (address == MAP_FAILED)
    throw errno_error(errno, "cannot map the kernel's buffers", "ask for less with --buffer");
  memory_ = {static_cast<std::byte*>(address), {size}};
  // A launched program must not keep the rings alive.
  ::madvise(address, size, MADV_DONTFORK);
}

}  // namespace weft::capture
