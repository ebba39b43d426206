#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "base/descriptor.hpp"

struct ring_buffer;

namespace weft::capture {

/// Reads the records of some BPF rings.
class BpfRingReader {
 public:
  /// The record is valid during the call.
  using OnRecord = std::function<void(std::span<const std::byte>)>;

  /// Throws Error.
  BpfRingReader(const std::vector<int>& rings, OnRecord on_record);
  BpfRingReader(const BpfRingReader&) = delete;
  BpfRingReader& operator=(const BpfRingReader&) = delete;

  /// Readable once a program has asked for the recorder to be woken. A ring's own descriptor is readable
  /// whenever it holds a record, so the recorder would never sleep.
  int wake_descriptor() const { return wakeups_.get(); }

  /// Returns whether it has emptied the rings. What `on_record` throws passes through.
  bool read(size_t most_records);

 private:
  static int take_record(void* reader, void* bytes, size_t size);

  OnRecord on_record_;
  std::unique_ptr<ring_buffer, void (*)(ring_buffer*)> rings_;
  Descriptor wakeups_;
  size_t records_left_ = 0;
  std::exception_ptr failure_;
};

}  // namespace weft::capture
