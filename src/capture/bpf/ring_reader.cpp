#include "capture/bpf/ring_reader.hpp"

#include <bpf/libbpf.h>
#include <sys/epoll.h>

#include <array>

#include "base/error.hpp"

namespace weft::capture {

BpfRingReader::BpfRingReader(const std::vector<int>& rings, OnRecord on_record)
    : on_record_(std::move(on_record)),
      rings_(::ring_buffer__new(rings.at(0), take_record, this, nullptr), &::ring_buffer__free),
      wakeups_(::epoll_create1(EPOLL_CLOEXEC)) {
  for (const int ring : rings) {
    epoll_event edge = {.events = EPOLLIN | EPOLLET};
    if (!rings_ || (ring != rings[0] && ::ring_buffer__add(rings_.get(), ring, take_record, this) != 0) ||
        ::epoll_ctl(wakeups_.get(), EPOLL_CTL_ADD, ring, &edge) != 0)
      throw errno_error(errno, "cannot map the kernel's buffers", "ask for less with --buffer");
  }
}

/// libbpf stops at a negative result, and counts the record as read.
int BpfRingReader::take_record(void* reader, void* bytes, size_t size) {
  BpfRingReader& self = *static_cast<BpfRingReader*>(reader);
  try {
    self.on_record_({static_cast<const std::byte*>(bytes), size});
  } catch (...) {
    self.failure_ = std::current_exception();
    return -ECANCELED;
  }
  return --self.records_left_ == 0 ? -EAGAIN : 0;
}

bool BpfRingReader::read(size_t most_records) {
  std::array<epoll_event, 64> taken{};
  ::epoll_wait(wakeups_.get(), taken.data(), taken.size(), 0);
  records_left_ = most_records;
  const bool is_done = ::ring_buffer__consume(rings_.get()) >= 0;
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  return is_done;
}

}  // namespace weft::capture
