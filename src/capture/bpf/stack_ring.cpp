#include "capture/bpf/stack_ring.hpp"

#include <bpf/libbpf.h>
#include <sys/epoll.h>

#include "base/error.hpp"

namespace weft::capture {

StackRing::StackRing(int ring, OnRecord on_record)
    : on_record_(std::move(on_record)),
      ring_(::ring_buffer__new(ring, take_record, this, nullptr), &::ring_buffer__free),
      wakeups_(::epoll_create1(EPOLL_CLOEXEC)) {
  epoll_event edge = {.events = EPOLLIN | EPOLLET};
  if (!ring_ || ::epoll_ctl(wakeups_.get(), EPOLL_CTL_ADD, ring, &edge) != 0)
    throw errno_error(errno, "cannot map the kernel's buffers", "ask for less with --buffer");
}

/// libbpf stops at a negative result, and counts the record as read.
int StackRing::take_record(void* reader, void* bytes, size_t size) {
  StackRing& self = *static_cast<StackRing*>(reader);
  try {
    self.on_record_({static_cast<const std::byte*>(bytes), size});
  } catch (...) {
    self.failure_ = std::current_exception();
    return -ECANCELED;
  }
  return --self.records_left_ == 0 ? -EAGAIN : 0;
}

bool StackRing::read(size_t most_records) {
  epoll_event taken{};
  ::epoll_wait(wakeups_.get(), &taken, 1, 0);
  records_left_ = most_records;
  const bool is_done = ::ring_buffer__consume(ring_.get()) >= 0;
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  return is_done;
}

}  // namespace weft::capture
