#pragma once

// How a recorder makes itself known to a program. Every module with tracepoints has its own copy of the
// runtime, with a control block that an ELF note locates:
//
//   note "weft", type 1:  layout version, then offsets to the control block and to both ends of weft_sites
//   control block:        a recorder slot for each recorder, which goes with a byte of every enable word
//
// A launched program fills a recorder slot from its environment; a module that is loaded later copies the
// recorder slots of one that is there already; a recorder that attaches writes the recorder slot itself.

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "wire/site.hpp"

namespace weft::wire {

/// Covers everything in this folder. A recorder refuses a program with another version.
constexpr uint32_t layout_version = 1;

constexpr char note_owner[] = "weft";
constexpr uint32_t note_type = 1;

/// Each offset counts from its own address.
struct Note {
  uint32_t version;
  int32_t control_offset;
  int32_t sites_begin_offset;
  int32_t sites_end_offset;
};

constexpr size_t token_length = 32;

struct alignas(8) RecorderConfig {
  uint64_t buffer_bytes;
  uint32_t recorder_uid;
  uint32_t recorder_pid;
  uint32_t may_use_counter;  ///< Whether the recorder can turn the CPU's counter into time.
  uint32_t stack_depth;
  char token[token_length];
  /// Both the path of the recorder's socket and its abstract name, since a program may have left either its
  /// mount namespace or its network namespace.
  char address[72];
  /// Which tracepoints to turn on: "FLAGS=PATTERN", with the enable flags as a digit, joined by commas.
  char rules[1920];
};

struct RecorderSlot {
  /// Odd while the recorder slot is taken. It only grows, so that a ring can be told from its successor.
  std::atomic<uint32_t> generation;
  /// Set by the program: the errno with which it failed to make a ring for this recorder, or 0.
  int32_t failure;
  RecorderConfig config;
};

struct Control {
  /// Nonzero once the module's constructor has filled the recorder slots.
  uint32_t is_started;
  /// Nonzero if the process registered user events while it had one thread, so that all threads share them.
  uint32_t user_events_are_shared;
  RecorderSlot recorder_slots[max_recorders];
};

static_assert(sizeof(Note) == 16 && sizeof(RecorderConfig) == 2048 && sizeof(Control) == 8 + 5 * 2056);

/// Holds a recorder configuration for each recorder, outermost first, joined by semicolons:
/// "VERSION UID TOKEN ADDRESS PID BUFFER_BYTES MAY_USE_COUNTER STACK_DEPTH RULES". The first four words are
/// the same in every version, so that a program can report a mismatch.
constexpr char recorder_variable[] = "WEFT_RECORDER";

/// The same, for the recorders of the whole system. It counts only if it is root's.
constexpr char system_config_folder[] = "/run/weft";
constexpr char system_config_file[] = "/run/weft/invitations";

/// Set to a path, it makes a program that has no recorder start itself again under one.
constexpr char output_variable[] = "WEFT_OUTPUT";

/// Set to "monotonic", for the recorder or the program, to read clock_gettime for each event.
constexpr char clock_variable[] = "WEFT_CLOCK";

}  // namespace weft::wire
