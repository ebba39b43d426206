// What an enabled tracepoint calls. The fast path serves one recorder, the CPU's counter and an event that
// fits the thread's chunk, with no lock, atomic read-modify-write or system call; all else is handed on.

#include "runtime/module.hpp"
#include "runtime/records.hpp"
#include "runtime/threads.hpp"
#include "runtime/user_events.hpp"
#include "wire/clock.hpp"

namespace weft::runtime {
namespace {

__attribute__((noinline)) void emit_to_all(wire::Site& site, const Argument* arguments,
                                           const void* entry_frame) {
  const KeepErrno keep;
  const uint64_t enable_word = enable_word_of(site);
  if ((enable_word & wire::usdt_semaphore_mask) != 0 && site.probe_offset != 0) {
    reinterpret_cast<void (*)()>(reinterpret_cast<intptr_t>(&site.probe_offset) + site.probe_offset)();
  }
  if ((enable_word & ~wire::usdt_semaphore_mask) == 0) return;
  const Payload payload(site, arguments, keep.saved());
  uint64_t wishes = enable_word >> 8 * wire::first_recorder_byte;
  for (unsigned seat = 0; wishes != 0; ++seat, wishes >>= 8) {
    if ((wishes & wire::wish_event) != 0) write_event(seat, enable_word, payload, entry_frame);
  }
  if ((enable_word >> wire::user_events_bit & 1) != 0) write_user_event(payload);
}

__attribute__((noinline, cold)) void hand_on(wire::Site& site, const Argument* arguments, Writer& writer) {
  const uintptr_t entry_frame = writer.busy_frame.load(std::memory_order_relaxed);
  release_writer(writer);
  emit_to_all(site, arguments, reinterpret_cast<const void*>(entry_frame));
}

__attribute__((always_inline)) inline void finish(Writer& writer, const char* begin, char* end) {
  writer.position = end;
  publish(writer, end - begin);
  release_writer(writer);
}

struct Contiguous {
  char* position;
  void add(const void* data, size_t count) {
    copy_bytes(position, static_cast<const char*>(data), count);
    position += count;
  }
};

/// The fast path's end for markers, once the header has been written.
__attribute__((noinline)) void finish_marker(wire::Site& site, const Argument* arguments, Writer& writer) {
  const Payload payload(site, arguments, errno);
  char* const begin = writer.position;
  if (payload.size() > static_cast<size_t>(writer.fast_limit - begin))
    return hand_on(site, arguments, writer);
  Contiguous out = {put(begin + wire::record_header_bytes, static_cast<uint32_t>(payload.size()))};
  payload.write(out);
  finish(writer, begin, out.position);
}

/// The same for events with strings, blobs or arrays.
__attribute__((noinline)) void finish_sized(wire::Site& site, const Argument* arguments, Writer& writer) {
  if (site.kind == wire::SiteKind::mark) return finish_marker(site, arguments, writer);
  char* const begin = writer.position;
  char* const fields = begin + wire::record_header_bytes + sizeof(uint32_t);
  char* at = fields;
  size_t spare_bytes = writer.fast_limit - begin;
  for (unsigned field = 0; field < site.field_count; ++field) {
    const wire::FieldType type = site.types()[field];
    if (type.is_scalar()) {
      put(at, arguments[field].value);
      at += type.size();
      continue;
    }
    const Extent extent = extent_of(type, arguments[field]);
    if (extent.size > spare_bytes) return hand_on(site, arguments, writer);
    spare_bytes -= extent.size;
    at = put(at, static_cast<uint32_t>(extent.size));
    copy_bytes(at, extent.data, extent.size);
    at += extent.size;
  }
  put(begin + wire::record_header_bytes, static_cast<uint32_t>(at - fields));
  finish(writer, begin, at);
}

__attribute__((always_inline)) inline void emit(wire::Site& site, const Argument* arguments, Writer* writer,
                                                const void* entry_frame) {
  if (writer == nullptr || writer->busy_frame.load(std::memory_order_relaxed) != 0) [[unlikely]] {
    return emit_to_all(site, arguments, entry_frame);
  }
  writer->busy_frame.store(reinterpret_cast<uintptr_t>(entry_frame), std::memory_order_relaxed);
  signal_fence();
  char* const begin = writer->position;
  if (begin >= writer->fast_limit || enable_word_of(site) != writer->fast_enable_word ||
      writer->generation != writer->seat_generation->load(std::memory_order_relaxed)) [[unlikely]] {
    return hand_on(site, arguments, *writer);
  }
  const uint64_t time = wire::read_counter();
  if (time >= writer->next_name_check_time) [[unlikely]]
    return hand_on(site, arguments, *writer);
  const uint32_t tag = site.record_tag;
  char* at = put(put(begin, tag | (*writer->cpu & wire::tag_cpu_mask)), time);
  if ((tag & wire::tag_sized) != 0) return finish_sized(site, arguments, *writer);
  // Each value is stored as a whole word, whose excess the next one overwrites.
  for (const wire::FieldType *type = site.types(), *end = type + site.field_count; type != end; ++type) {
    const unsigned size = type->size();
    put(at, (arguments++)->value);
    at += size;
  }
  finish(*writer, begin, at);
}

__attribute__((noinline)) void emit_by_key(wire::Site& site, const Argument* arguments,
                                           const void* entry_frame) {
  emit(site, arguments, first_writer(), entry_frame);
}

}  // namespace
}  // namespace weft::runtime

extern "C" void weft_detail_emit(weft_detail_site* opaque_site, const weft_detail_argument* arguments) {
  using namespace weft::runtime;
  auto& site = *reinterpret_cast<weft::wire::Site*>(opaque_site);
  if (thread_storage.static_offset == 0) [[unlikely]]
    return emit_by_key(site, arguments, __builtin_dwarf_cfa());
  emit(site, arguments, static_first_writer(), __builtin_dwarf_cfa());
}
