#include "runtime/records.hpp"

#include <sched.h>

#include <algorithm>

#include "runtime/mapped_ring.hpp"
#include "runtime/module.hpp"
#include "runtime/pool.hpp"
#include "runtime/slots.hpp"
#include "runtime/threads.hpp"
#include "unwind/own_stack.hpp"
#include "wire/clock.hpp"

namespace weft::runtime {
namespace {

// Nothing tells a thread that it has been renamed. Most are named as they start, so the name is read for each
// of the first events, and after that every few milliseconds, in ticks or nanoseconds.
constexpr uint32_t eager_name_checks = 8;
constexpr uint64_t name_check_interval = wire::millisecond_ticks;

constexpr uint64_t losses_between_recorder_checks = 1024;

/// A writer during one event, with copies of the pointers that a fork in a signal handler would zero.
struct ActiveWriter {
  Writer& writer;
  MappedRing& ring;
  wire::Slot& slot;

  /// Whether a signal handler has forked since the event began, and this is the child.
  bool is_wiped() const {
    signal_fence();
    return writer.ring.load(std::memory_order_relaxed) == nullptr;
  }
};

/// One record. All of its space is reserved before any of it is written.
class Record {
 public:
  Record(const ActiveWriter& active, size_t size, bool may_wait)
      : active_(active),
        position_(read_once(active.writer.position)),
        chunk_end_(read_once(active.writer.chunk_end)),
        has_room_(!active.is_wiped()),
        size_(size) {
    prefetch_for_writing(position_ + prefetch_bytes);
    const size_t room = chunk_end_ - position_;
    if (size <= room || !has_room_) return;
    const auto count = static_cast<uint32_t>((size - room + wire::chunk_bytes - 1) / wire::chunk_bytes);
    has_room_ = take_chunks(active.ring, chunks_, count, may_wait);
  }

  bool has_room() const { return has_room_; }

  void add(const void* data, size_t count) {
    const auto* from = static_cast<const char*>(data);
    for (;;) {
      const size_t part = std::min<size_t>(count, chunk_end_ - position_);
      copy_bytes(position_, from, part);
      position_ += part;
      if (part == count) return;
      from += part;
      count -= part;
      enter(chunks_[chunks_entered_++]);
    }
  }

  void add_header(uint32_t tag, uint64_t time) {
    const Writer& writer = active_.writer;
    const uint32_t cpu =
        writer.cpu_offset != 0 ? writer.current_cpu() : static_cast<uint32_t>(std::max(::sched_getcpu(), 0));
    char header[wire::record_header_bytes];
    put(put(header, tag | (cpu & wire::tag_cpu_mask)), time);
    add(header, sizeof header);
  }

  void finish() {
    prefetch_after_record(position_, size_);
    active_.writer.position = position_;
    active_.slot.published.store(low_bits(position_) + active_.writer.position_bias,
                                 std::memory_order_release);
  }

 private:
  void enter(uint32_t chunk) {
    Writer& writer = active_.writer;
    MappedRing& ring = active_.ring;
    (chunk_end_ == nullptr ? active_.slot.first_chunk : ring.next_chunk(writer.chunk))
        .store(chunk, std::memory_order_relaxed);
    char* const begin = ring.chunk_address(chunk);
    for (size_t offset = 0; offset < prefetch_bytes; offset += 64) prefetch_for_writing(begin + offset);
    writer.chunk = chunk;
    writer.position_bias += low_bits(position_) - low_bits(begin);
    position_ = begin;
    writer.chunk_end = chunk_end_ = begin + wire::chunk_bytes;
    writer.fast_limit = ring.uses_counter && writer.cpu_offset != 0 ? chunk_end_ - fast_room_bytes : nullptr;
  }

  const ActiveWriter& active_;
  char* position_;
  char* chunk_end_;
  bool has_room_;
  size_t size_;
  uint32_t chunks_entered_ = 0;
  uint32_t chunks_[max_chunks_per_record];
};

void check_name(const ActiveWriter& active, uint64_t time) {
  Writer& writer = active.writer;
  writer.next_check_time = ++writer.name_checks < eager_name_checks ? 0 : time + name_check_interval;
  char name[wire::thread_name_bytes] = {};
  read_thread_name(name);
  if (std::equal(name, name + sizeof name, writer.name, [](char left, char right) { return left == right; }))
    return;
  Record record(active, wire::record_header_bytes + sizeof name, false);
  if (!record.has_room()) return;
  record.add_header(wire::rename_site << wire::tag_site_shift, time);
  record.add(name, sizeof name);
  record.finish();
  copy_bytes(writer.name, name, sizeof name);
}

void count_loss(const ActiveWriter& active, uint64_t time) {
  wire::Slot& slot = active.slot;
  const uint64_t lost = slot.lost.load(std::memory_order_relaxed);
  if (static_cast<uint32_t>(lost) == slot.lost_seen.load(std::memory_order_relaxed)) {
    slot.first_lost_time.store(time, std::memory_order_relaxed);
  }
  slot.last_lost_time.store(time, std::memory_order_relaxed);
  slot.lost.store(lost + 1, std::memory_order_release);
  if (lost % losses_between_recorder_checks == 0) check_recorder(active.ring);
}

bool try_to_write(const ActiveWriter& active, const Payload& payload, Extent stack, uint64_t time,
                  bool may_wait) {
  if (payload.size() + stack.size > wire::max_payload_bytes) return false;
  const uint32_t tag = payload.site().record_tag | (stack.size != 0 ? wire::tag_stack : 0);
  const auto size = static_cast<uint32_t>(payload.size());
  const auto stack_size = static_cast<uint32_t>(stack.size);
  const size_t size_bytes = (tag & wire::tag_sized) != 0 ? sizeof size : 0;
  const size_t stack_size_bytes = stack_size != 0 ? sizeof stack_size : 0;
  Record record(active, wire::record_header_bytes + stack_size_bytes + stack_size + size_bytes + size,
                may_wait);
  if (!record.has_room()) return false;
  // After a wait the time is read again, or it would lie far behind what other threads have written since.
  record.add_header(tag, may_wait ? read_time(active.ring) : time);
  if (stack_size != 0) {
    record.add(&stack_size, sizeof stack_size);
    record.add(stack.data, stack_size);
  }
  record.add(&size, size_bytes);
  payload.write(record);
  record.finish();
  return true;
}

/// Not inlined, so that only events with a stack use this much of the thread's stack.
__attribute__((noinline)) bool try_to_write_with_stack(const ActiveWriter& active, const Payload& payload,
                                                       const void* entry_frame, uint64_t time,
                                                       bool may_wait) {
  const size_t depth =
      std::min<size_t>(recorder_slot(active.ring.recorder).config.stack_depth, unwind::max_stack_depth);
  auto* const stack = static_cast<char*>(__builtin_alloca(unwind::stack_record_capacity(depth)));
  return try_to_write(active, payload, {stack, unwind::write_own_stack(entry_frame, depth, stack)}, time,
                      may_wait);
}

}  // namespace

void write_event(unsigned recorder, uint64_t enable_word, const Payload& payload, const void* entry_frame) {
  const unsigned shift = 8 * (wire::first_recorder_byte + recorder);
  const auto flags = static_cast<uint8_t>(enable_word >> shift);
  const bool may_wait = (flags & wire::enable_blocking) != 0;
  Writer* const writer = acquire_writer(recorder, reinterpret_cast<uintptr_t>(entry_frame), may_wait);
  if (writer == nullptr) return;
  wire::Slot* const slot = read_once(writer->slot);
  signal_fence();
  MappedRing* const ring = writer->ring.load(std::memory_order_relaxed);
  if (ring == nullptr) return;
  const ActiveWriter active = {*writer, *ring, *slot};
  const uint64_t time = read_time(*ring);
  if (time >= writer->next_check_time) {
    check_name(active, time);
    check_recorder(*ring);
  }
  const bool wants_stack = (flags & wire::enable_stack) != 0;
  const bool is_written = wants_stack ? try_to_write_with_stack(active, payload, entry_frame, time, may_wait)
                                      : try_to_write(active, payload, {}, time, may_wait);
  if (!is_written) count_loss(active, time);
  // If the enable word's top bit is set, its complement would look like a frame address in Writer::state.
  const bool is_fast =
      !wants_stack &&
      enable_word == uint64_t{wire::enable_byte(flags & wire::all_enable_flags, writer->generation)}
                         << shift &&
      enable_word >> 63 == 0 && !active.is_wiped();
  release_writer(*writer, is_fast ? ~enable_word : 0);
}

}  // namespace weft::runtime
