#pragma once

// How a recorder enables a program's tracepoints. Every module with tracepoints has its own copy of the
// runtime, with a control block that an ELF note locates:
//
//   note "weft", type 1:  layout version, then offsets to the control block and to both ends of weft_sites
//   control block:        a slot for each recorder; slot N goes with recorder byte N of every enable word
//
// A slot is filled in one of three ways. A launched program fills it from its environment. A module that is
// loaded later copies the slots of one that has already started. A recorder that attaches writes it through
// /proc/PID/mem.

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "wire/seccomp.hpp"
#include "wire/site.hpp"

namespace weft::wire {

/// The version of every layout in this folder. A recorder refuses a program with another version.
constexpr uint32_t layout_version = 1;

constexpr char note_owner[] = "weft";
constexpr uint32_t note_type = 1;

/// The body of the ELF note. Each offset is relative to the address of the member that holds it.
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
  uint32_t may_use_counter;  ///< The counter_kind that the recorder can convert to time, or 0.
  uint32_t stack_depth;
  char token[token_length];
  /// The recorder's socket. The same text is its path and its abstract name, because a program may have left
  /// either the recorder's mount namespace or its network namespace.
  char address[68];
  SafeFilters safe_filters;
  /// Which tracepoints to enable: a comma-separated list of "FLAGS=PATTERN", where FLAGS is one digit that
  /// holds the enable_* bits.
  char rules[1920];
};

struct RecorderSlot {
  /// Odd while a recorder has the slot. It only increases, which tells one recorder from the next.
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

/// This environment variable holds a RecorderConfig for each recorder, outermost first, separated by
/// semicolons: "VERSION UID TOKEN ADDRESS PID BUFFER_BYTES MAY_USE_COUNTER STACK_DEPTH RULES [SAFE_FILTERS]".
/// The first four words are the same in every version, so that a program can report a mismatch.
constexpr char recorder_variable[] = "WEFT_RECORDER";

/// System-wide recorders write the same text to this file. Programs ignore it unless root owns it.
constexpr char system_config_folder[] = "/run/weft";
constexpr char system_config_file[] = "/run/weft/invitations";

/// If this variable holds a path, a program that has no recorder restarts itself under `weft record`.
constexpr char output_variable[] = "WEFT_OUTPUT";

/// If this variable is "monotonic" in the recorder or the program, each event calls clock_gettime.
constexpr char clock_variable[] = "WEFT_CLOCK";

}  // namespace weft::wire
