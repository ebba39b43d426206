#pragma once

// The layout of a tracepoint's site in a program. <weft/detail/tracepoint.h> writes it in assembly.

#include <cstddef>
#include <cstdint>

#include <weft/detail/abi.h>

namespace weft::wire {

/// A tracepoint has up to 16 fields of its own, and a span adds its contexts.
constexpr unsigned max_own_fields = 16;
constexpr unsigned max_fields = max_own_fields + 2;

/// Replaces a NUL inside a string, which would end the string in every format that weft writes. It is U+2400
/// in UTF-8.
constexpr char embedded_null_text[] = "\xe2\x90\x80";

enum class SiteKind : uint8_t {
  event = WEFT_DETAIL_KIND_EVENT,
  span_begin = WEFT_DETAIL_KIND_SPAN_BEGIN,
  span_end = WEFT_DETAIL_KIND_SPAN_END,
  keyed_begin = WEFT_DETAIL_KIND_KEYED_BEGIN,
  keyed_end = WEFT_DETAIL_KIND_KEYED_END,
  counter = WEFT_DETAIL_KIND_COUNTER,
  mark = WEFT_DETAIL_KIND_MARK,
};

struct FieldType {
  uint8_t code;

  constexpr unsigned shape() const { return code & 0x70; }
  constexpr unsigned number_class() const { return code & 0x0c; }
  /// The size in bytes of the scalar, or of one element.
  constexpr unsigned size() const { return 1U << (code & 3); }

  constexpr bool is_scalar() const { return shape() == 0; }
  constexpr bool is_text() const {
    return shape() == WEFT_DETAIL_SHAPE_TERMINATED_TEXT || shape() == WEFT_DETAIL_SHAPE_SIZED_TEXT;
  }
  /// Whether the argument's value is an address.
  constexpr bool is_address() const { return code > WEFT_DETAIL_OPAQUE; }
  constexpr bool is_valid() const {
    return shape() <= WEFT_DETAIL_SHAPE_ARRAY && (number_class() != WEFT_DETAIL_FLOATING || size() >= 4);
  }
};

// The enable word. Each consumer writes only its own bytes, so none needs an atomic operation.
//
//   byte   0   1      2        3   4   5   6   7
//        | USDT  | kernel |  one for each recorder |
constexpr unsigned max_recorders = 5;
constexpr unsigned first_recorder_byte = 3;
constexpr uint64_t usdt_semaphore_mask = 0xffff;
constexpr unsigned user_events_bit = 16;

// The flags in a recorder's byte.
constexpr uint8_t enable_event = 1;
constexpr uint8_t enable_blocking = 2;  ///< Wait for room instead of dropping the event.

constexpr uint8_t enable_stack = 4;
constexpr uint8_t all_enable_flags = 7;

/// The upper five bits come from the slot's generation, which tells a recorder from the slot's previous ones.
constexpr uint8_t enable_byte(uint8_t flags, uint32_t generation) {
  return flags != 0 ? static_cast<uint8_t>(flags | generation / 2 << 3) : 0;
}

struct alignas(8) Site {
  uint64_t enable_word;
  uint32_t record_tag;   ///< Set by the runtime: the tag of this site's records in a ring.
  uint32_t write_index;  ///< Set by the runtime: the site's number in user_events.
  int32_t probe_offset;  ///< From this member to a stub with the USDT probe; 0 if the probe is inline.
  // The description: what follows is the same in the file and in memory.
  uint8_t version;
  SiteKind kind;
  uint8_t field_count;
  /// How many fields come before the tracepoint's own: a span's token, and then its coroutine's function.
  uint8_t context_count;

  const FieldType* types() const { return reinterpret_cast<const FieldType*>(this + 1); }
  /// "provider:name". The fields' names follow it, each after the NUL of the one before.
  const char* name() const { return reinterpret_cast<const char*>(types() + field_count); }
};

constexpr size_t description_offset = offsetof(Site, version);
static_assert(sizeof(Site) == 24 && description_offset == 20 && sizeof(FieldType) == 1);

}  // namespace weft::wire
