// The entry points that an enabled tracepoint calls. The fast path handles one recorder, the CPU's counter
// and an event that fits in the thread's chunk, with no lock, atomic read-modify-write or system call.
// Everything else goes to emit_to_all.
//
// If a signal handler forks, the child's writer can become zeroes at any point. So `fast_limit` is read after
// `position` and `slot`: if it is not null, neither are they.

#include "runtime/module.hpp"
#include "runtime/records.hpp"
#include "runtime/threads.hpp"
#include "runtime/user_events.hpp"
#include "wire/clock.hpp"

namespace weft::runtime {
namespace {

constexpr size_t any_fields = SIZE_MAX;

/// By type code; quicker than a shift.
constexpr uint8_t scalar_sizes[] = {1, 2, 4, 8, 1, 2, 4, 8, 1, 2, 4, 8, 1, 2, 4, 8};

uintptr_t address_of(const char* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

__attribute__((noinline)) void emit_to_all(wire::Site& site, const Argument* arguments,
                                           const void* entry_frame) {
  const KeepErrno keep;
  const uint64_t enable_word = enable_word_of(site);
  if ((enable_word & wire::usdt_semaphore_mask) != 0 && site.probe_offset != 0) {
    reinterpret_cast<void (*)()>(reinterpret_cast<intptr_t>(&site.probe_offset) + site.probe_offset)();
  }
  if ((enable_word & ~wire::usdt_semaphore_mask) == 0) return;
  const Payload payload(site, arguments, keep.saved());
  uint64_t flags = enable_word >> 8 * wire::first_recorder_byte;
  for (unsigned recorder = 0; flags != 0; ++recorder, flags >>= 8) {
    if ((flags & wire::enable_event) != 0) write_event(recorder, enable_word, payload, entry_frame);
  }
  if ((enable_word >> wire::user_events_bit & 1) != 0) write_user_event(payload);
}

__attribute__((noinline, cold)) void take_slow_path(wire::Site& site, const Argument* arguments,
                                                    Writer& writer) {
  const auto entry_frame = static_cast<uintptr_t>(writer.busy_frame());
  release_writer(writer);
  // A forked child leaves the event to its parent.
  if (entry_frame != 0) emit_to_all(site, arguments, reinterpret_cast<const void*>(entry_frame));
}

/// Where the next record goes.
struct WritePosition {
  explicit WritePosition(const Writer& writer)
      : begin(read_once(writer.position)),
        slot(read_once(writer.slot)),
        limit(read_once(writer.fast_limit)) {}

  char* begin;
  wire::Slot* slot;
  char* limit;
};

__attribute__((always_inline)) inline void finish(Writer& writer, const WritePosition& room, char* end,
                                                  uint64_t state) {
  writer.position = end;
  room.slot->published.store(low_bits(end) + writer.position_bias, std::memory_order_release);
  release_writer(writer, state);
}

struct Contiguous {
  char* position;
  void add(const void* data, size_t count) {
    copy_bytes(position, static_cast<const char*>(data), count);
    position += count;
  }
};

/// The rest of the fast path for a marker, once the header has been written.
__attribute__((noinline)) void finish_marker(wire::Site& site, const Argument* arguments, Writer& writer,
                                             uint64_t state) {
  const Payload payload(site, arguments, errno);
  const WritePosition room(writer);
  if (address_of(room.begin) + payload.size() > address_of(room.limit))
    return take_slow_path(site, arguments, writer);
  Contiguous out = {put(room.begin + wire::record_header_bytes, static_cast<uint32_t>(payload.size()))};
  payload.write(out);
  finish(writer, room, out.position, state);
}

/// The same for events with strings, blobs or arrays.
__attribute__((noinline, flatten)) void finish_sized(wire::Site& site, const Argument* arguments,
                                                     Writer& writer, uint64_t state) {
  if (site.kind == wire::SiteKind::mark) return finish_marker(site, arguments, writer, state);
  const WritePosition room(writer);
  if (room.limit == nullptr) return;
  char* const begin = room.begin;
  char* const fields = begin + wire::record_header_bytes + sizeof(uint32_t);
  char* at = fields;
  const size_t field_count = site.field_count;
  size_t spare_bytes = room.limit - begin - field_count * sizeof(uint64_t);
  for (size_t field = 0; field < field_count; ++field) {
    const wire::FieldType type = site.types()[field];
    if (type.is_scalar()) {
      put(at, arguments[field].value);
      at += scalar_sizes[type.code];
      continue;
    }
    const Extent extent = extent_of(type, arguments[field]);
    if (extent.size > spare_bytes) return take_slow_path(site, arguments, writer);
    spare_bytes -= extent.size;
    at = put(at, static_cast<uint32_t>(extent.size));
    copy_bytes(at, extent.data, extent.size);
    at += extent.size;
  }
  put(begin + wire::record_header_bytes, static_cast<uint32_t>(at - fields));
  finish(writer, room, at, state);
}

/// `scalar_count` is the number of fields if they are known to be scalars, which saves a loop and its jumps.
template <size_t scalar_count>
__attribute__((always_inline)) inline void emit(wire::Site& site, const Argument* arguments, Writer* writer,
                                                const void* entry_frame) {
  const uint64_t state = ~enable_word_of(site);
  if (writer == nullptr || writer->state.load(std::memory_order_relaxed) != state) [[unlikely]] {
    return emit_to_all(site, arguments, entry_frame);
  }
  writer->state.store(reinterpret_cast<uintptr_t>(entry_frame), std::memory_order_relaxed);
  signal_fence();
  const size_t field_count = scalar_count != any_fields ? scalar_count : site.field_count;
  const uint64_t time = wire::read_counter();
  const WritePosition room(*writer);
  char* const begin = room.begin;
  if (address_of(begin) + field_count * sizeof(uint64_t) >= address_of(room.limit) ||
      time >= writer->next_check_time) [[unlikely]] {
    return take_slow_path(site, arguments, *writer);
  }
  const uint32_t tag = site.record_tag;
  char* at = put(put(begin, tag | (writer->current_cpu() & wire::tag_cpu_mask)), time);
  prefetch_for_writing(begin + prefetch_bytes);
  if (scalar_count == any_fields && (tag & wire::tag_sized) != 0)
    return finish_sized(site, arguments, *writer, state);
  // Each value is stored as 8 bytes, and the next one overwrites the excess.
#pragma GCC unroll 4
  for (size_t field = 0; field < field_count; ++field) {
    const uint8_t size = scalar_sizes[site.types()[field].code];
    put(at, arguments[field].value);
    at += size;
  }
  finish(*writer, room, at, state);
}

/// Makes a span's token, as docs/trace-layout.md describes it. The first argument points to the variable in
/// which the scope keeps the token for its end; the token is stored there, and replaces that argument.
__attribute__((always_inline)) inline void make_span_token(const Argument* arguments, Writer* writer,
                                                           const void* entry_frame) {
  constexpr uint64_t largest_frame_bytes = 1 << 20;
  const uint64_t address = arguments[0].value;
  const bool is_off_stack = address - reinterpret_cast<uintptr_t>(entry_frame) >= largest_frame_bytes;
  const uint64_t count = writer != nullptr ? ++writer->span_count : 0;
  const uint64_t token = address + (count << 48) + (is_off_stack ? 1 : 0);
  *reinterpret_cast<uint64_t*>(static_cast<uintptr_t>(address)) = const_cast<Argument*>(arguments)->value =
      token;
}

template <bool begins_span>
__attribute__((noinline)) void emit_by_key(wire::Site& site, const Argument* arguments,
                                           const void* entry_frame) {
  Writer* const writer = first_writer();
  if (begins_span) make_span_token(arguments, writer, entry_frame);
  emit<any_fields>(site, arguments, writer, entry_frame);
}

template <size_t scalar_count, bool begins_span>
__attribute__((always_inline)) inline void enter(weft_detail_site* opaque_site, const Argument* arguments,
                                                 const void* entry_frame) {
  auto& site = *reinterpret_cast<wire::Site*>(opaque_site);
  if (thread_storage.static_offset == 0) [[unlikely]]
    return emit_by_key<begins_span>(site, arguments, entry_frame);
  Writer* const writer = static_first_writer();
  if (begins_span) make_span_token(arguments, writer, entry_frame);
  emit<scalar_count>(site, arguments, writer, entry_frame);
}

}  // namespace
}  // namespace weft::runtime

#define WEFT_DEFINE_ENTRY(name, scalar_count, begins_span)                                   \
  extern "C" __attribute__((aligned(64))) WEFT_DETAIL_ENTRY(name) {                          \
    weft::runtime::enter<scalar_count, begins_span>(site, arguments, __builtin_dwarf_cfa()); \
  }

WEFT_DEFINE_ENTRY(weft_detail_emit, weft::runtime::any_fields, false)
WEFT_DEFINE_ENTRY(weft_detail_emit_0, 0, false)
WEFT_DEFINE_ENTRY(weft_detail_emit_1, 1, false)
WEFT_DEFINE_ENTRY(weft_detail_emit_2, 2, false)
WEFT_DEFINE_ENTRY(weft_detail_emit_3, 3, false)
WEFT_DEFINE_ENTRY(weft_detail_emit_begin, weft::runtime::any_fields, true)
WEFT_DEFINE_ENTRY(weft_detail_emit_begin_0, 1, true)
WEFT_DEFINE_ENTRY(weft_detail_emit_begin_1, 2, true)
WEFT_DEFINE_ENTRY(weft_detail_emit_begin_2, 3, true)
WEFT_DEFINE_ENTRY(weft_detail_emit_begin_3, 4, true)
