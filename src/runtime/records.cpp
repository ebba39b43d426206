#include "runtime/records.hpp"

#include <algorithm>

#include "runtime/mapped_ring.hpp"
#include "runtime/module.hpp"
#include "runtime/pool.hpp"
#include "runtime/slots.hpp"
#include "runtime/spill.hpp"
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

unsigned enable_shift(unsigned recorder) { return 8 * (wire::first_recorder_byte + recorder); }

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
  uint32_t cpu() const { return writer.cpu_offset != 0 ? writer.current_cpu() : cpu_from_library(); }
};

/// One record. All of its space is reserved before any of it is written.
class Record {
 public:
  Record(const ActiveWriter& active, size_t size, bool may_wait)
      : active_(active),
        position_(read_once(active.writer.position)),
        chunk_end_(read_once(active.writer.chunk_end)),
        room_(active.is_wiped() ? Room::none : Room::found),
        size_(size) {
    prefetch_for_writing(position_ + prefetch_bytes);
    const size_t left = chunk_end_ - position_;
    if (size <= left || room_ == Room::none) return;
    const auto count = static_cast<uint32_t>((size - left + wire::chunk_bytes - 1) / wire::chunk_bytes);
    room_ = take_chunks(active.ring, chunks_, count, may_wait);
  }

  Room room() const { return room_; }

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
  Room room_;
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
  if (record.room() != Room::found) return;
  write_record_header(record, wire::rename_site << wire::tag_site_shift, active.cpu(), time);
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

/// One event for one recorder.
struct Event {
  unsigned recorder;
  uint8_t flags;
  const Payload& payload;
  const void* entry_frame;

  bool may_wait() const { return (flags & wire::enable_blocking) != 0; }
  bool wants_stack() const { return (flags & wire::enable_stack) != 0; }
};

/// With no `active`, the event can only be spilled.
Room write_or_spill(const Event& event, const ActiveWriter* active, Extent stack, uint64_t time) {
  if (event.payload.size() + stack.size > wire::max_payload_bytes) return Room::none;
  if (active != nullptr) {
    const RecordParts parts(event.payload.site().record_tag, event.payload, stack);
    Record record(*active, parts.size(), event.may_wait());
    if (record.room() == Room::found) {
      // After a wait the time is read again, or it would lie far behind what other threads have written
      // since.
      parts.write(record, active->cpu(), event.may_wait() ? read_time(active->ring) : time);
      record.finish();
    }
    if (record.room() != Room::being_mapped) return record.room();
  }
  return spill_event(event.recorder, event.payload, stack) ? Room::found : Room::being_mapped;
}

/// Not inlined, so that only events with a stack use this much of the thread's stack.
__attribute__((noinline)) Room write_with_stack(const Event& event, const ActiveWriter* active,
                                                uint64_t time) {
  const size_t depth =
      std::min<size_t>(recorder_slot(event.recorder).config.stack_depth, unwind::max_stack_depth);
  auto* const stack = static_cast<char*>(__builtin_alloca(unwind::stack_record_capacity(depth)));
  return write_or_spill(event, active, {stack, unwind::write_own_stack(event.entry_frame, depth, stack)},
                        time);
}

Room write(const Event& event, const ActiveWriter* active, uint64_t time) {
  return event.wants_stack() ? write_with_stack(event, active, time)
                             : write_or_spill(event, active, {}, time);
}

/// Whether the event has been written or counted as lost. Otherwise it is to wait for a mapping.
bool write_without_writer(const Event& event, Room room) {
  if (room == Room::being_mapped) room = write(event, nullptr, 0);
  if (room == Room::being_mapped && event.may_wait()) return false;
  if (room != Room::found) count_loss_without_slot(event.recorder);
  return true;
}

/// It returns as write_without_writer does, and releases the writer.
bool write_with_writer(const Event& event, Writer& writer, uint64_t enable_word) {
  wire::Slot* const slot = read_once(writer.slot);
  signal_fence();
  MappedRing* const ring = writer.ring.load(std::memory_order_relaxed);
  if (ring == nullptr) return true;
  const ActiveWriter active = {writer, *ring, *slot};
  const uint64_t time = read_time(*ring);
  if (time >= writer.next_check_time) {
    check_name(active, time);
    check_recorder(*ring);
  }
  const Room room = write(event, &active, time);
  const bool must_wait = room == Room::being_mapped && event.may_wait();
  if (room != Room::found && !must_wait) count_loss(active, time);
  const uint64_t own_byte = wire::enable_byte(event.flags & wire::all_enable_flags, writer.generation);
  // If the enable word's top bit is set, its complement would look like a frame address in Writer::state.
  const bool is_fast = !event.wants_stack() && enable_word == own_byte << enable_shift(event.recorder) &&
                       enable_word >> 63 == 0 && !active.is_wiped();
  release_writer(writer, is_fast ? ~enable_word : 0);
  return !must_wait;
}

}  // namespace

void write_event(unsigned recorder, uint64_t enable_word, const Payload& payload, const void* entry_frame) {
  const Event event = {recorder, static_cast<uint8_t>(enable_word >> enable_shift(recorder)), payload,
                       entry_frame};
  for (Writer* writer = nullptr;; sleep_briefly()) {
    const Room room =
        acquire_writer(recorder, reinterpret_cast<uintptr_t>(entry_frame), event.may_wait(), writer);
    if (room == Room::found ? write_with_writer(event, *writer, enable_word)
                            : write_without_writer(event, room))
      return;
  }
}

}  // namespace weft::runtime
