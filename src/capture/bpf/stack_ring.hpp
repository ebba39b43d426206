#pragma once

#include <functional>
#include <memory>
#include <span>

#include "base/descriptor.hpp"

struct ring_buffer;

namespace weft::capture {

/// Reads the ring of stacks and of changes to processes.
class StackRing {
 public:
  /// The record is valid during the call.
  using OnRecord = std::function<void(std::span<const std::byte>)>;

  /// Throws Error.
  StackRing(int ring, OnRecord on_record);
  StackRing(const StackRing&) = delete;
  StackRing& operator=(const StackRing&) = delete;

  /// Readable once a program has asked for the recorder to be woken. The ring's own descriptor is readable
  /// whenever it holds a record, so the recorder would never sleep.
  int wake_descriptor() const { return wakeups_.get(); }

  /// Returns whether it has emptied the ring. What `on_record` throws passes through.
  bool read(size_t most_records);

 private:
  static int take_record(void* reader, void* bytes, size_t size);

  OnRecord on_record_;
  std::unique_ptr<ring_buffer, void (*)(ring_buffer*)> ring_;
  Descriptor wakeups_;
  size_t records_left_ = 0;
  std::exception_ptr failure_;
};

}  // namespace weft::capture
