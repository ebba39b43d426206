#pragma once

// What weft adds to a trace.dat that it writes, so as to read back what ftrace's formats cannot say. The
// notes are a section that no option points to, which other readers therefore never see.

#include <map>

#include <weft/schema.hpp>

#include "formats/tracedat/input.hpp"

namespace weft::tracedat {

struct FieldNote {
  std::string stored_name;  ///< In the format.
  std::string name;
  bool is_context = false;
  /// Whether the stored field is text for other readers, followed by a NUL and the exact value in the form of
  /// model::encode.
  bool is_encoded = false;
  TypePointer type;
};

struct EventNote {
  uint16_t id = 0;
  std::string name;
  Purpose purpose = Purpose::instant;
  bool is_kernel = false;  ///< If so, the format is the kernel's, and `fields` are those added to it.
  /// The record is not an event. It only makes a page to carry the flag of a loss.
  bool is_hidden = false;
  bool has_time = true;
  bool has_cpu = true;
  bool has_thread = true;
  std::vector<FieldNote> fields;
};

struct ThreadNote {
  int64_t since_ns = 0;
  std::optional<int64_t> pid;
  std::string name;
};

struct Notes {
  Clock clock;  ///< Without its origin, which is stored in trace-cmd's own options.
  std::vector<std::pair<std::string, std::string>> environment;
  /// The files for naming stacks that a CTF trace would have in `weft/`.
  std::map<std::string, std::string> side_files;
  std::vector<EventNote> events;
  /// By tid, in time order.
  std::map<int64_t, std::vector<ThreadNote>> threads;
};

std::string encode_notes(const Notes& notes);
/// Empty if the section is somebody else's, or of a later version. Throws Damage.
std::optional<Notes> read_notes(Cursor& cursor);

}  // namespace weft::tracedat
