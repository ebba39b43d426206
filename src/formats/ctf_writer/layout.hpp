#pragma once

// What a writer says about the events that it stores. docs/trace-layout.md describes the result.

#include <array>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

namespace weft::ctf_writer {

enum class Number : uint8_t { unsigned_integer, signed_integer, hexadecimal, boolean, floating_point };

/// How a field's bytes follow each other. Nothing is padded, and numbers are in the machine's byte order.
enum class Shape : uint8_t {
  scalar,    ///< One number of `size` bytes.
  string,    ///< Text, then a NUL. The text itself must hold none.
  array,     ///< `count` numbers.
  sequence,  ///< A 32-bit count, then that many numbers.
};

struct FieldLayout {
  std::string name;
  Shape shape = Shape::scalar;
  Number number = Number::unsigned_integer;
  uint8_t size = 8;  ///< 1, 2, 4 or 8.
  uint32_t count = 0;
};

/// An event's bytes are its context fields, then its own. Stacks must be the last of the contexts.
struct EventLayout {
  std::string name;  ///< "system:name"
  std::vector<FieldLayout> context;
  std::vector<FieldLayout> fields;
  std::string role;  ///< What the event is to an analysis, such as "span-begin"; empty for a plain one.
};

using EventId = uint16_t;

/// The most bytes that one event's context and fields may take.
constexpr size_t max_event_bytes = size_t{512} * 1024;

/// Where an event happened. Ids are those of the recorder's pid namespace, and 0 where there is none.
struct Origin {
  uint32_t pid = 0;
  uint32_t tid = 0;
  uint32_t cpu = 0;
  std::array<char, 16> thread_name{};  ///< Padded with NULs; the last byte is always one.

  void set_thread_name(std::string_view name) {
    thread_name = {};
    name.substr(0, name.find('\0')).copy(thread_name.data(), thread_name.size() - 1);
  }
  /// The default would call memcmp.
  bool operator==(const Origin& other) const {
    return pid == other.pid && tid == other.tid && cpu == other.cpu &&
           std::memcmp(thread_name.data(), other.thread_name.data(), sizeof thread_name) == 0;
  }
};

/// Events that happened between two times and were not stored.
struct Loss {
  Origin origin;
  uint64_t begin_ns = 0;
  uint64_t end_ns = 0;
  uint64_t count = 0;
};

}  // namespace weft::ctf_writer
