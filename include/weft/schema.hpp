#pragma once

// What a trace says about its kinds of event. All of it lives as long as the reader.

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <weft/export.h>
#include <weft/value.hpp>

namespace weft {
namespace detail {

/// Where a field's value is found, given its Record. Only trace formats have use for this.
struct Place {
  enum How : uint8_t {
    nowhere,
    plain_integer,      ///< `size` bytes at data + offset, in this machine's byte order; read inline.
    fixed,              ///< `size` bytes at data + offset: a number, an array, or text up to a NUL.
    trailing,           ///< An array or text from data + offset to the end of the record.
    data_location,      ///< The kernel's __data_loc word is at data + offset; Type::swapped applies to it.
    relative_location,  ///< The kernel's __rel_loc, likewise.
    decoded,            ///< values[offset], or absent if the record has no values.
    shared,             ///< shared_values[offset].
  };
  How how = nowhere;
  uint32_t offset = 0;
  uint32_t size = 0;

  // A plain integer is cut from the 8 bytes before `word_end`: shifted left, then right with its sign, then
  // masked. That serves every width, so no branch depends on the kind of event.
  uint32_t word_end = UINT32_MAX;
  uint8_t left_bits = 0;
  uint8_t right_bits = 0;
  Kind kind = Kind::none;
  uint64_t mask = 0;
};

class MessagePrinter;
struct Meaning;

}  // namespace detail

struct Field {
  std::string name;
  TypePointer type;
  detail::Place place;

  /// What a context is for, if it is the tracer's own bookkeeping. `weft report` hides most of those.
  enum class Use : uint8_t {
    data,
    kernel_common,  ///< One that every ftrace event has, such as `common_flags`.
    stack_flags,    ///< Says whether a stack was cut short or guessed.
    stack_length,
    span_token,  ///< Pairs the two events of a scope.
    histogram,   ///< The recorder's packed counts of spans. It is one of its event's own fields.
  };
  Use use = Use::data;
};

/// What an event stands for. Only weft's own traces say more than `instant`.
enum class Purpose : uint8_t {
  instant,
  span_begin,  ///< Spans nest on one thread.
  span_end,
  keyed_begin,  ///< These pair by their first field, `key`, across threads.
  keyed_end,
  counter,  ///< Has a field `value`.
  mark,     ///< Has a field `message`.
};

/// A kind of event. Several can have one name: in different traces, or with different fields.
struct WEFT_API EventType {
  std::string name;            ///< Normally "system:name".
  std::vector<Field> fields;   ///< The event's own.
  std::vector<Field> context;  ///< What the tracer added, such as stacks and counters.
  uint32_t index = 0;          ///< Its place in Reader::event_types().
  uint32_t trace = 0;          ///< Its trace's place in Reader::traces().
  bool has_time = true;        ///< False if its stream has no clock.
  Purpose purpose = Purpose::instant;

  /// One of `fields` or else of `context`; null if there is none.
  const Field* find(std::string_view field_name) const;

  /// Where Event's accessors of the same names look. These need not be in `context` as well.
  struct Roles {
    Field pid, tid, comm, kernel_stack, user_stack;
  } roles;
  /// Set for an event that has a wording of its own.
  std::shared_ptr<const detail::MessagePrinter> printer;
  /// What the event says to weft's own analyses.
  std::shared_ptr<detail::Meaning> meaning;
};

/// What a trace's times count.
struct Clock {
  /// "monotonic", "monotonic_raw", "boot", "realtime" or "tai" for the system's clocks. Otherwise the
  /// tracer's name for it, such as ftrace's "local"; empty if the trace has no clock.
  std::string base;
  std::string identity;            ///< The boot id or the clock's UUID, where the trace has one.
  int64_t origin_ns = 0;           ///< What the trace adds to the base clock's readings.
  bool counts_from_epoch = false;  ///< Whether its times are dates, counted from 1970.
};

struct TraceInfo {
  std::string path;
  std::string format;  ///< "CTF 1.8", "CTF 2", "trace.dat 6" or "trace.dat 7".
  Clock clock;
  /// What the reader adds to every time in this trace: its own alignment of clocks, plus the user's offset.
  int64_t offset_ns = 0;
  /// Facts about the recording, such as "hostname", "kernel_release" and "tracer_name".
  std::vector<std::pair<std::string, std::string>> environment;
  /// False if the recording has not ended properly, or once reading has met a cut or damage.
  bool complete = true;

  /// Events that the recorder let go by design, as a flight recorder does. They are not losses.
  struct Overwritten {
    std::string source;  ///< As Loss::source.
    uint64_t events = 0;
    int64_t until_ns = 0;  ///< Those streams are whole only after this time, which is without `offset_ns`.
  };
  std::vector<Overwritten> overwritten;
};

}  // namespace weft
