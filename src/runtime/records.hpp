#pragma once

// The slow path for writing an event to a ring. It crosses chunks, works with either clock, and counts
// dropped events.

#include <sched.h>

#include <algorithm>

#include "runtime/fast_bytes.hpp"
#include "runtime/payload.hpp"
#include "runtime/process.hpp"

namespace weft::runtime {

/// How far ahead a writer claims cache lines. They are still with the recorder's CPU, from the chunk's last
/// use.
constexpr size_t prefetch_bytes = 1024;

/// Claims as many lines ahead as a record has filled, but for the first, which its writer claims as it
/// starts.
inline void prefetch_after_record(const char* end, size_t size) {
  for (size_t offset = 64; offset < size && offset <= prefetch_bytes; offset += 64)
    prefetch_for_writing(end + prefetch_bytes - offset + 64);
}

/// What the fast path needs besides a word for each field: a header and a size.
constexpr ptrdiff_t fast_room_bytes = wire::record_header_bytes + sizeof(uint32_t);

inline uint32_t cpu_from_library() { return static_cast<uint32_t>(std::max(::sched_getcpu(), 0)); }

template <class Out>
void write_record_header(Out& out, uint32_t tag, uint32_t cpu, uint64_t time) {
  char header[wire::record_header_bytes];
  put(put(header, tag | (cpu & wire::tag_cpu_mask)), time);
  out.add(header, sizeof header);
}

/// An event's record, as wire/ring.hpp lays it out.
class RecordParts {
 public:
  RecordParts(uint32_t tag, const Payload& payload, Extent stack)
      : tag_(tag | (stack.size != 0 ? wire::tag_stack : 0)), payload_(payload), stack_(stack) {}

  size_t size() const {
    return wire::record_header_bytes + (stack_.size != 0 ? sizeof(uint32_t) + stack_.size : 0) +
           (is_sized() ? sizeof(uint32_t) : 0) + payload_.size();
  }

  template <class Out>
  void write(Out& out, uint32_t cpu, uint64_t time) const {
    write_record_header(out, tag_, cpu, time);
    if (const auto size = static_cast<uint32_t>(stack_.size)) {
      out.add(&size, sizeof size);
      out.add(stack_.data, size);
    }
    if (const auto size = static_cast<uint32_t>(payload_.size()); is_sized()) out.add(&size, sizeof size);
    payload_.write(out);
  }

 private:
  bool is_sized() const { return (tag_ & wire::tag_sized) != 0; }

  uint32_t tag_;
  const Payload& payload_;
  Extent stack_;
};

/// Writes an event for one recorder. `enable_word` is the value that the caller read from the site.
/// `entry_frame` is the canonical frame address of the call from the tracepoint.
void write_event(unsigned recorder, uint64_t enable_word, const Payload& payload, const void* entry_frame);

inline uint32_t low_bits(const char* address) {
  return static_cast<uint32_t>(reinterpret_cast<uintptr_t>(address));
}

}  // namespace weft::runtime
