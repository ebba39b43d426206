#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/ctf/metadata/field_class.hpp"

namespace weft::ctf {

struct ClockClass {
  std::string id;  ///< What stream classes call it.
  std::string name;
  std::string identity;
  std::string description;
  uint64_t frequency_hz = 1'000'000'000;
  int64_t offset_seconds = 0;
  int64_t offset_cycles = 0;
  bool counts_from_epoch = false;
};

struct StreamClass {
  uint64_t id = 0;
  std::optional<std::string> clock;  ///< CTF 2 only: TSDL says it in the fields.
  ClassPointer packet_context, event_header, common_context;
};

struct EventClass {
  uint64_t id = 0;
  std::optional<uint64_t> stream_class_id;
  std::string name;
  ClassPointer context, payload;
  std::string model_uri;
};

struct Metadata {
  bool is_tsdl = true;
  ByteOrder order = ByteOrder::of_trace;
  std::string uuid;  ///< 16 bytes, or empty.
  std::vector<std::pair<std::string, std::string>> environment;
  ClassPointer packet_header;
  std::vector<ClockClass> clocks;
  std::vector<StreamClass> streams;
  std::vector<EventClass> events;
  /// Event classes that could not be parsed, and why.
  std::vector<std::string> left_out;
  /// Why the text could not be parsed to its end, and how many bytes were. The declarations in those are
  /// valid.
  std::string damage;
  size_t valid_bytes = 0;

  /// Empty if there is no such entry.
  std::string_view environment_entry(std::string_view name) const;
  /// Notes an event class that cannot be parsed. Throws Error if there have been too many.
  void leave_out_event(std::string reason);
};

/// The text in a metadata file, which may be in packets. Throws Error.
std::string metadata_text(std::string file);

/// Reads TSDL or CTF 2. Throws Error if the text goes wrong before it has declared a stream or an event.
Metadata parse_metadata(std::string_view text);

// These add to `metadata` a declaration at a time, and throw Error at the first that is wrong,
// unless it is an event class that they can step over.
void parse_tsdl(std::string_view text, Metadata& metadata);
void parse_fragments(std::string_view text, Metadata& metadata);

}  // namespace weft::ctf
