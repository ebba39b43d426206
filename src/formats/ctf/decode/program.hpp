#pragma once

// A trace's metadata, compiled for decoding.

#include <deque>
#include <map>
#include <span>
#include <vector>

#include <weft/schema.hpp>

#include "formats/ctf/decode/node.hpp"
#include "formats/ctf/metadata/metadata.hpp"

namespace weft::ctf {

/// How to decode an event after its header. Fields at fixed offsets are not decoded, but read in place on
/// demand.
struct EventPlan {
  const EventType* type = nullptr;
  uint32_t alignment_mask = 0;
  uint32_t fixed_bits = 0;
  std::vector<Node> rest;
  Field cpu;  ///< Where the event itself, and not its packet, names the CPU.
};

/// The usual form of an event header, where that has a fixed layout: it is read without the decoder.
struct HeaderShortcut {
  struct Bits {
    uint32_t offset = 0;  ///< From the header's start.
    uint64_t mask = 0;    ///< 0 if there is no such field.
  };
  uint32_t alignment_mask = 0;
  uint32_t size_bits = 0;
  Bits id, time;
  Range usual_ids{0, UINT64_MAX};  ///< Any other id means that the header has a different layout.
};

std::optional<HeaderShortcut> find_shortcut(const Node& header);

struct ClockScale {
  uint64_t frequency_hz = 1'000'000'000;
  int64_t origin_ns = 0;

  /// Rounds as babeltrace2 does, so that both give the same times.
  int64_t to_ns(uint64_t cycles) const {
    if (frequency_hz != 1'000'000'000) [[unlikely]] {
      const double scaled = 1e9 * static_cast<double>(cycles) / static_cast<double>(frequency_hz);
      cycles = scaled < 0x1p63 ? static_cast<uint64_t>(scaled) : INT64_MAX;
    }
    int64_t time_ns = 0;
    return __builtin_add_overflow(cycles, origin_ns, &time_ns) ? INT64_MAX : time_ns;
  }
};

struct StreamPlan {
  Node packet_context;
  Node event_header;
  std::optional<HeaderShortcut> shortcut;
  bool has_clock = false;
  /// CTF 2 starts each packet's clock from 0. In CTF 1.8 a short timestamp_begin goes on from the last time.
  bool packets_set_clock = false;
  ClockScale clock;
  /// The members of the packet context that say where its events happened, by index.
  std::optional<size_t> cpu_member, pid_member, tid_member;

  /// Small ids index a table.
  std::vector<const EventPlan*> dense_events;
  std::map<uint64_t, EventPlan> events;

  const EventPlan* find_event(uint64_t id) const {
    if (id < dense_events.size()) return dense_events[id];
    const auto found = events.find(id);
    return found != events.end() ? &found->second : nullptr;
  }
};

struct Program {
  /// Adds the event types to `types`. Throws Error if nothing can be decoded.
  Program(Metadata source, std::deque<EventType>& types);
  Program(const Program&) = delete;
  /// Adds the event classes that have been appended to the metadata of a weft trace.
  void extend(Metadata longer, std::deque<EventType>& types);

  Metadata metadata;
  Node packet_header;
  std::map<uint64_t, StreamPlan> streams;
  uint32_t register_count = 0;
  bool has_packet_sizes = false;
  Clock clock;  ///< That of the first stream class with one.
  /// What was left out, and why.
  std::vector<std::string> problems;
};

/// Lays out an event from its three compiled scopes, which it empties, and describes its fields in `type`.
void plan_event(std::span<Node, 3> scopes, const StreamPlan& stream, bool is_weft, EventType& type,
                EventPlan& plan);

}  // namespace weft::ctf
