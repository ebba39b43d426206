#pragma once

// The numbers of the fields that weft writes, from the messages of the same names in Perfetto's
// protos/perfetto/trace/perfetto_trace.proto.

#include <protozero/basic_pbf_writer.hpp>

#include "base/byte_buffer.hpp"

template <>
struct protozero::buffer_customization<weft::ByteBuffer> {
  using Buffer = weft::ByteBuffer;

  static size_t size(const Buffer* buffer) { return buffer->size(); }
  static void append(Buffer* buffer, const char* data, size_t count) { buffer->append(data, count); }
  static void append_zeros(Buffer* buffer, size_t count) { buffer->append_zeroes(count); }
  static void resize(Buffer* buffer, size_t size) { buffer->truncate(size); }
  static void reserve_additional(Buffer* buffer, size_t size) { buffer->room(size); }
  static void erase_range(Buffer* buffer, size_t from, size_t to) {
    std::memmove(buffer->data() + from, buffer->data() + to, buffer->size() - to);
    buffer->truncate(buffer->size() - (to - from));
  }
  static char* at_pos(Buffer* buffer, size_t position) {
    return reinterpret_cast<char*>(buffer->data() + position);
  }
  static void push_back(Buffer* buffer, char byte) { buffer->put(byte); }
};

namespace weft::convert::perfetto {

/// A message that is being written. One that stays empty is left out. protozero's add_bool needs a
/// std::string, so a boolean is added as a number.
class Message : public protozero::basic_pbf_writer<ByteBuffer> {
 public:
  explicit Message(ByteBuffer& buffer) : basic_pbf_writer(buffer), buffer_(buffer) {}
  Message(Message& parent, uint32_t field) : basic_pbf_writer(parent, field), buffer_(parent.buffer_) {}

  /// For a string, bytes, or a message that is encoded already.
  void add_text(uint32_t field, std::string_view text) { add_bytes(field, text.data(), text.size()); }

  struct Number {
    uint32_t field;
    uint64_t value;
  };
  /// A whole message of a few numbers. Its size is known to fit one byte, so nothing has to be moved
  /// afterwards.
  template <size_t count>
  void add_numbers(uint32_t field, const Number (&numbers)[count]) {
    constexpr size_t most_field_bytes = 15;
    constexpr uint32_t length_delimited = 2;
    static_assert(count * most_field_bytes < 128);
    char* const start = reinterpret_cast<char*>(buffer_.room((count + 1) * most_field_bytes));
    char* const size = start + protozero::add_varint_to_buffer(start, field << 3 | length_delimited);
    char* end = size + 1;
    for (const Number& number : numbers) {
      end += protozero::add_varint_to_buffer(end, number.field << 3);
      end += protozero::add_varint_to_buffer(end, number.value);
    }
    *size = static_cast<char>(end - size - 1);
    buffer_.advance(end - start);
  }

 private:
  ByteBuffer& buffer_;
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
