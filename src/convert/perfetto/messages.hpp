#pragma once

// The numbers of the fields that weft writes, from the messages of the same names in Perfetto's
// protos/perfetto/trace/perfetto_trace.proto.

#include <endian.h>

#include <bit>
#include <protozero/types.hpp>
#include <protozero/varint.hpp>

#include "base/byte_buffer.hpp"

namespace weft::convert::perfetto {

/// A message that is being written. protozero's own writer appends byte by byte and moves every message once
/// its size is known, which took half of a conversion's time.
class Message {
 public:
  explicit Message(ByteBuffer& buffer) : buffer_(buffer) {}
  /// It ends with its scope, and is left out if it stays empty.
  [[gnu::always_inline]] Message(Message& parent, uint32_t field)
      : buffer_(parent.buffer_), tag_offset_(buffer_.size()) {
    end_at(put_tag(start(), field, WireType::length_delimited) + 1);
    content_offset_ = buffer_.size();
  }
  Message(const Message&) = delete;
  [[gnu::always_inline]] ~Message() {
    if (content_offset_ == 0) return;
    const size_t size = buffer_.size() - content_offset_;
    if (size == 0) {
      buffer_.truncate(tag_offset_);
    } else if (size <= most_short_bytes) {
      buffer_.data()[content_offset_ - 1] = static_cast<std::byte>(size);
    } else {
      widen_size(buffer_, content_offset_);
    }
  }

  /// For any integer or boolean. A negative one must have been widened with its sign.
  [[gnu::always_inline]] void add_number(uint32_t field, uint64_t value) {
    end_at(put_number(put_tag(start(), field, WireType::varint), value));
  }
  void add_fixed(uint32_t field, uint64_t bits) {
    end_at(put_tag(start(), field, WireType::fixed64));
    buffer_.put(htole64(bits));
  }
  void add_double(uint32_t field, double value) { add_fixed(field, std::bit_cast<uint64_t>(value)); }
  /// For a string, bytes, or a message that is encoded already.
  void add_text(uint32_t field, std::string_view text) {
    end_at(put_number(put_tag(start(), field, WireType::length_delimited), text.size()));
    buffer_.append(text);
  }

  struct Number {
    uint32_t field;
    uint64_t value;
  };
  /// Adds several numbers at once, which is quicker.
  template <size_t count>
  [[gnu::always_inline]] void add_numbers(const Number (&numbers)[count]) {
    end_at(put_numbers(start(count), numbers));
  }
  /// A whole message of a few numbers.
  template <size_t count>
  [[gnu::always_inline]] void add_numbers(uint32_t field, const Number (&numbers)[count]) {
    static_assert(count * most_field_bytes <= most_short_bytes);
    char* const size = put_tag(start(count + 1), field, WireType::length_delimited);
    char* const end = put_numbers(size + 1, numbers);
    *size = static_cast<char>(end - size - 1);
    end_at(end);
  }

 private:
  using WireType = protozero::pbf_wire_type;
  static constexpr size_t most_field_bytes = 15;
  static constexpr size_t most_short_bytes = 127;

  [[gnu::always_inline]] static char* put_number(char* to, uint64_t value) {
    return to + protozero::add_varint_to_buffer(to, value);
  }
  [[gnu::always_inline]] static char* put_tag(char* to, uint32_t field, WireType type) {
    return put_number(to, field << 3 | static_cast<uint32_t>(type));
  }
  template <size_t count>
  [[gnu::always_inline]] static char* put_numbers(char* to, const Number (&numbers)[count]) {
#pragma GCC unroll 4
    for (const Number& number : numbers)
      to = put_number(put_tag(to, number.field, WireType::varint), number.value);
    return to;
  }
  /// For a message whose size needs more than the one byte that was left for it.
  [[gnu::noinline]] static void widen_size(ByteBuffer& buffer, size_t content_offset) {
    const size_t size = buffer.size() - content_offset;
    const size_t more = protozero::length_of_varint(size) - 1;
    buffer.append_zeroes(more);
    char* const content = reinterpret_cast<char*>(buffer.data() + content_offset);
    std::memmove(content + more, content, size);
    put_number(content - 1, size);
  }

  char* start(size_t fields = 1) { return reinterpret_cast<char*>(buffer_.room(fields * most_field_bytes)); }
  void end_at(const char* end) { buffer_.truncate(end - reinterpret_cast<char*>(buffer_.data())); }

  ByteBuffer& buffer_;
  size_t tag_offset_ = 0;
  size_t content_offset_ = 0;  ///< 0 for a message that is in no other.
};

struct Trace {
  enum : uint32_t { packet = 1 };
};
struct TracePacket {
  enum : uint32_t {
    ftrace_events = 1,
    timestamp = 8,
    trusted_packet_sequence_id = 10,
    track_event = 11,
    interned_data = 12,
    sequence_flags = 13,
    system_info = 45,
    track_descriptor = 60,
    perf_sample = 66,
  };
  enum Flag : uint32_t { state_cleared = 1, needs_state = 2 };
};
struct SystemInfo {
  enum : uint32_t { utsname = 1 };
};
struct Utsname {
  enum : uint32_t { sysname = 1, release = 3, machine = 4 };
};

struct TrackDescriptor {
  enum : uint32_t { uuid = 1, name = 2, process = 3, thread = 4, parent_uuid = 5, counter = 8 };
};
struct ProcessDescriptor {
  enum : uint32_t { pid = 1, process_name = 6 };
};
struct ThreadDescriptor {
  enum : uint32_t { pid = 1, tid = 2, thread_name = 5 };
};

struct TrackEvent {
  enum : uint32_t {
    category_iids = 3,
    debug_annotations = 4,
    type = 9,
    name_iid = 10,
    track_uuid = 11,
    counter_value = 30,
    double_counter_value = 44,
    flow_ids = 47,
    terminating_flow_ids = 48,
    callstack_iid = 56,
  };
  enum Type : uint32_t { slice_begin = 1, slice_end = 2, instant = 3, counter = 4 };
};
struct DebugAnnotation {
  enum : uint32_t {
    name_iid = 1,
    bool_value = 2,
    uint_value = 3,
    int_value = 4,
    double_value = 5,
    string_value = 6,
    pointer_value = 7,
    name = 10,
    dict_entries = 11,
    array_values = 12,
  };
};

struct InternedData {
  enum Table : uint32_t {
    event_categories = 1,
    event_names = 2,
    debug_annotation_names = 3,
    function_names = 5,
    frames = 6,
    callstacks = 7,
    mapping_paths = 17,
    source_paths = 18,
    mappings = 19,
  };
};
/// Also EventCategory, EventName and DebugAnnotationName. Every other interned message has the same `iid`.
struct InternedString {
  enum : uint32_t { iid = 1, str = 2 };
};
struct Mapping {
  enum : uint32_t { path_string_ids = 7 };
};
struct Frame {
  enum : uint32_t { function_name_id = 2, mapping_id = 3, rel_pc = 4, source_path_iid = 5, line_number = 6 };
};
struct Callstack {
  enum : uint32_t { frame_ids = 2 };
};
struct PerfSample {
  enum : uint32_t { cpu = 1, pid = 2, tid = 3, callstack_iid = 4 };
};

struct FtraceEventBundle {
  enum : uint32_t { cpu = 1, event = 2, lost_events = 3 };
};
/// scheduler.cpp has the numbers of the events, and of their fields.
struct FtraceEvent {
  enum : uint32_t { timestamp = 1, pid = 2, common_flags = 5 };
};

}  // namespace weft::convert::perfetto
