#include "runtime/records.hpp"

#include <sched.h>

#include <algorithm>

#include "runtime/link.hpp"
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
constexpr uint64_t name_check_interval = wire::moment_ticks;

constexpr uint64_t losses_between_recorder_checks = 1024;

/// A writer for the length of one event, with what a fork must not take away in the middle of it.
struct HeldWriter {
  Writer& writer;
  Link& link;
  wire::Slot& slot;

  /// Whether a signal handler has forked since the event began, and this is the child.
  bool is_wiped() const {
    signal_fence();
    return writer.link.load(std::memory_order_relaxed) == nullptr;
  }
};

/// One record, in room that is claimed whole before any of it is written.
class Record {
 public:
  Record(const HeldWriter& held, size_t size, bool may_wait)
      : held_(held),
        position_(read_once(held.writer.position)),
        chunk_end_(read_once(held.writer.chunk_end)),
        has_room_(!held.is_wiped()) {
    const size_t room = chunk_end_ - position_;
    if (size <= room || !has_room_) return;
    const auto count = static_cast<uint32_t>((size - room + wire::chunk_bytes - 1) / wire::chunk_bytes);
    has_room_ = take_chunks(held.link, chunks_, count, may_wait);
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
    const Writer& writer = held_.writer;
    const uint32_t cpu =
        writer.cpu_offset != 0 ? writer.current_cpu() : static_cast<uint32_t>(std::max(::sched_getcpu(), 0));
    char header[wire::record_header_bytes];
    put(put(header, tag | (cpu & wire::tag_cpu_mask)), time);
    add(header, sizeof header);
  }

  void finish() {
    held_.writer.position = position_;
    held_.slot.published.store(low_bits(position_) + held_.writer.position_bias, std::memory_order_release);
  }

 private:
  void enter(uint32_t chunk) {
    Writer& writer = held_.writer;
    Link& link = held_.link;
    (chunk_end_ == nullptr ? held_.slot.first_chunk : link.next_chunk(writer.chunk))
        .store(chunk, std::memory_order_relaxed);
    char* const begin = link.chunk_address(chunk);
    writer.chunk = chunk;
    writer.position_bias += low_bits(position_) - low_bits(begin);
    position_ = begin;
    writer.chunk_end = chunk_end_ = begin + wire::chunk_bytes;
    writer.fast_limit = link.uses_counter && writer.cpu_offset != 0 ? chunk_end_ - fast_room_bytes : nullptr;
  }

  const HeldWriter& held_;
  char* position_;
  char* chunk_end_;
  bool has_room_;
  uint32_t chunks_entered_ = 0;
  uint32_t chunks_[max_chunks_per_record];
};

void check_name(const HeldWriter& held, uint64_t time) {
  Writer& writer = held.writer;
  writer.next_check_time = ++writer.name_checks < eager_name_checks ? 0 : time + name_check_interval;
  char name[wire::thread_name_bytes] = {};
  read_thread_name(name);
  if (std::equal(name, name + sizeof name, writer.name, [](char left, char right) { return left == right; }))
    return;
  Record record(held, wire::record_header_bytes + sizeof name, false);
  if (!record.has_room()) return;
  record.add_header(wire::rename_site << wire::tag_site_shift, time);
  record.add(name, sizeof name);
  record.finish();
  copy_bytes(writer.name, name, sizeof name);
}

void count_loss(const HeldWriter& held, uint64_t time) {
  wire::Slot& slot = held.slot;
  const uint64_t lost = slot.lost.load(std::memory_order_relaxed);
  if (static_cast<uint32_t>(lost) == slot.lost_seen.load(std::memory_order_relaxed)) {
    slot.first_lost_time.store(time, std::memory_order_relaxed);
  }
  slot.last_lost_time.store(time, std::memory_order_relaxed);
  slot.lost.store(lost + 1, std::memory_order_release);
  if (lost % losses_between_recorder_checks == 0) check_recorder(held.link);
}

bool try_to_write(const HeldWriter& held, const Payload& payload, Extent stack, uint64_t time,
                  bool may_wait) {
  if (payload.size() + stack.size > wire::max_payload_bytes) return false;
  const uint32_t tag = payload.site().record_tag | (stack.size != 0 ? wire::tag_stack : 0);
  const auto size = static_cast<uint32_t>(payload.size());
  const auto stack_size = static_cast<uint32_t>(stack.size);
  const size_t size_bytes = (tag & wire::tag_sized) != 0 ? sizeof size : 0;
  const size_t stack_size_bytes = stack_size != 0 ? sizeof stack_size : 0;
  Record record(held, wire::record_header_bytes + stack_size_bytes + stack_size + size_bytes + size,
                may_wait);
  if (!record.has_room()) return false;
  // A wait would leave the time far behind what other threads have written since.
  record.add_header(tag, may_wait ? read_time(held.link) : time);
  if (stack_size != 0) {
    record.add(&stack_size, sizeof stack_size);
    record.add(stack.data, stack_size);
  }
  record.add(&size, size_bytes);
  payload.write(record);
  record.finish();
  return true;
}

/// Apart, so that only these events take that much of the thread's stack.
__attribute__((noinline)) bool try_to_write_with_stack(const HeldWriter& held, const Payload& payload,
                                                       const void* entry_frame, uint64_t time,
                                                       bool may_wait) {
  const size_t depth =
      std::min<size_t>(recorder_slot(held.link.recorder).config.stack_depth, unwind::max_stack_depth);
  auto* const stack = static_cast<char*>(__builtin_alloca(unwind::stack_record_capacity(depth)));
  return try_to_write(held, payload, {stack, unwind::write_own_stack(entry_frame, depth, stack)}, time,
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
  Link* const link = writer->link.load(std::memory_order_relaxed);
  if (link == nullptr) return;
  const HeldWriter held = {*writer, *link, *slot};
  const uint64_t time = read_time(*link);
  if (time >= writer->next_check_time) {
    check_name(held, time);
    check_recorder(*link);
  }
  const bool wants_stack = (flags & wire::enable_stack) != 0;
  const bool is_written = wants_stack ? try_to_write_with_stack(held, payload, entry_frame, time, may_wait)
                                      : try_to_write(held, payload, {}, time, may_wait);
  if (!is_written) count_loss(held, time);
  // The last recorder slot's byte could be taken for a frame's address.
  const bool is_fast =
      !wants_stack &&
      enable_word == uint64_t{wire::enable_byte(flags & wire::all_enable_flags, writer->generation)}
                         << shift &&
      enable_word >> 63 == 0 && !held.is_wiped();
  release_writer(*writer, is_fast ? ~enable_word : 0);
}

}  // namespace weft::runtime
