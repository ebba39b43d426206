#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include <weft/export.h>
#include <weft/schema.hpp>

namespace weft {
namespace model {
class Stream;
}

namespace detail {

/// An event as its trace format hands it over. Each field's Place says which of the pointers leads to it.
struct Record {
  int64_t time_ns;
  const EventType* type;
  const std::byte* data;
  const Value* values;
  const Value* shared_values;
  uint64_t position;  ///< Tells the records of a stream apart, and is the same whenever one is read again.
  uint32_t size;      ///< The bytes at `data`. No field is read beyond them.
  int32_t cpu;        ///< -1 if unknown.
};

WEFT_API Value read_stored(const Record& record, const Field& field);

[[gnu::always_inline]] inline Value read(const Record& record, const Field& field) {
  const Place& place = field.place;
  if (place.word_end <= record.size) [[likely]] {
    uint64_t word = 0;
    std::memcpy(&word, record.data + (place.word_end - sizeof word), sizeof word);
    const int64_t number = static_cast<int64_t>(word << place.left_bits) >> place.right_bits;
    return Value::number(place.kind, static_cast<uint64_t>(number) & place.mask, field.type.get());
  }
  if (place.how == Place::shared) return record.shared_values[place.offset];
  if (place.how == Place::decoded) return record.values != nullptr ? record.values[place.offset] : Value();
  if (place.how == Place::nowhere) return {};
  // Were the call to fill in the result itself, every path would have to keep that in memory.
  const Value stored = read_stored(record, field);
  return stored;
}

/// One field's name, and that field in every event type. The reader owns it.
struct Binding {
  std::string name;
  std::vector<const Field*> by_type;  ///< By EventType::index; a field that is nowhere for other types.
};

}  // namespace detail

/// A field that Reader::field has looked up. It can be copied, and lives as long as its reader.
class FieldHandle {
 public:
  explicit FieldHandle(const detail::Binding& binding) : binding_(&binding) {}
  const std::string& name() const { return binding_->name; }
  const Field& in(const EventType& type) const { return *binding_->by_type[type.index]; }

 private:
  const detail::Binding* binding_;
};

/// A view of one event. It expires, with every value and string taken from it, when the callback that was
/// given it returns or the iterator moves on.
class WEFT_API Event {
 public:
  Event(const detail::Record& record, const model::Stream* stream) : record_(&record), stream_(stream) {}

  const EventType& type() const { return *record_->type; }
  const std::string& name() const { return type().name; }
  /// Nanoseconds from the clock's origin; 0 where type().has_time is false.
  int64_t time_ns() const { return record_->time_ns; }
  /// Its trace's place in Reader::traces().
  size_t trace() const { return type().trace; }
  /// The trace.dat instance that it was recorded in; empty for the top one, and for CTF.
  std::string_view instance() const;

  // Each of these is empty where the trace does not say. GCC returns an optional through memory, and stalls
  // on it, so they are always inlined.
  std::optional<int32_t> cpu() const { return record_->cpu < 0 ? std::nullopt : std::optional(record_->cpu); }
  [[gnu::always_inline]] std::optional<int64_t> pid() const {
    const Value found = value(type().roles.pid);
    if (found.is_integer()) return static_cast<int64_t>(found.bits());
    const int64_t noted = noted_pid();
    return noted != no_pid ? std::optional(noted) : std::nullopt;
  }
  [[gnu::always_inline]] std::optional<int64_t> tid() const {
    const Value found = value(type().roles.tid);
    return found.is_integer() ? std::optional(static_cast<int64_t>(found.bits())) : std::nullopt;
  }
  [[gnu::always_inline]] std::string_view comm() const {
    const Value found = value(type().roles.comm);
    return found.kind() == Kind::string ? found.text() : noted_comm();
  }
  /// Arrays of addresses, innermost first.
  Value kernel_stack() const { return value(type().roles.kernel_stack); }
  Value user_stack() const { return value(type().roles.user_stack); }
  /// The kernel function that holds an address, where the trace carries the kernel's symbols.
  std::string_view kernel_symbol(uint64_t address) const;

  /// `field` must be one of this event's type.
  [[gnu::always_inline]] Value value(const Field& field) const { return detail::read(*record_, field); }
  /// Absent if this event has no such field.
  Value value(FieldHandle field) const { return value(field.in(type())); }
  /// Slower than a handle, as it compares names.
  Value value(std::string_view field_name) const;

  /// A field as by Value::as. Throws Error if it is absent or of another kind.
  template <class Wanted>
  Wanted get(FieldHandle field) const {
    return present(value(field), field.name()).template as<Wanted>();
  }
  template <class Wanted>
  Wanted get(std::string_view field_name) const {
    return present(value(field_name), field_name).template as<Wanted>();
  }

  /// Appends the event's own wording, such as the kernel's, unescaped. False if it has none.
  bool append_message(std::string& text) const;

  const detail::Record& record() const { return *record_; }

 private:
  static constexpr int64_t no_pid = INT64_MIN;

  // What the trace says of the event's thread.
  int64_t noted_pid() const;
  std::string_view noted_comm() const;

  Value present(Value found, std::string_view field_name) const {
    if (!found.has_value()) refuse_absent(field_name);
    return found;
  }
  [[noreturn]] void refuse_absent(std::string_view field_name) const;

  const detail::Record* record_;
  const model::Stream* stream_;
};

/// Events that the tracer dropped between two times.
struct Loss {
  int64_t begin_ns = 0;
  int64_t end_ns = 0;
  std::optional<uint64_t> events;  ///< Empty if the tracer did not count them.
  uint64_t packets = 0;            ///< Whole CTF packets that are missing.
  size_t trace = 0;
  std::optional<int32_t> cpu;
  std::optional<int64_t> pid;
  std::optional<int64_t> tid;
  /// The part of weft's recorder that lost them, such as "kernel", "perf" or "user"; in a named channel,
  /// "CHANNEL-kernel" and so on. Empty for other tracers and converted traces. It lives as long as the
  /// reader.
  std::string_view source;
  /// False if they are known to include none of the scheduler's events.
  bool may_hold_switches = true;
};

/// Something that is wrong with a trace, and that reading goes on after.
struct Warning {
  std::string path;
  std::optional<uint64_t> offset;  ///< In bytes, in that file.
  std::string message;
  bool is_damage = false;  ///< Whether part of the trace could not be read.
};

}  // namespace weft
