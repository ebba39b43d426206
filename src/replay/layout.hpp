#pragma once

// The instruction log, `weft/instructions` in a trace: an append-only sequence of frames.
//
//   FrameHeader | zstd frame, with a checksum | FrameHeader | ...
//
// Code frames add to four tables, whose entries are numbered in the order written and refer only backwards:
//
//   run ──► block ──► function ──► module        A run is its parent run and one more block. Code that is
//    └──► parent run                              rewritten simply becomes another block.
//
// A call is a begin frame, path frames and an end frame; calls of different threads interleave. A path is
// 32-bit words. Each is the number of a run that was executed, or a marker and then its operands.
//
// Call depth goes up after a block that ends in a call and down after one that ends in a return; a `stack`
// marker gives every other change. A path frame states its depth and instruction count, so a replay can start
// at any frame. All numbers are little-endian.

#include <cstdint>
#include <initializer_list>

namespace weft::replay {

constexpr const char* log_name = "weft/instructions";
constexpr uint32_t frame_magic = 0x31544957;  // "WIT1"
constexpr uint32_t max_frame_bytes = 16 << 20;

enum class FrameKind : uint32_t { code, begin, path, end };

struct FrameHeader {
  uint32_t magic = frame_magic;
  FrameKind kind = FrameKind::code;
  uint32_t call = 0;
  uint32_t stored_bytes = 0;
  uint64_t time_ns = 0;  ///< The latest reading of the clock at the start of the frame.
  uint32_t instructions = 0;
  uint32_t depth = 0;
  /// In an end frame, a TracedCall::End. In a path frame, its thread, or 0 for the one that began the call.
  uint32_t detail = 0;
  uint32_t checksum = 0;  ///< The checksum of the fields above.

  uint32_t compute_checksum() const {
    uint64_t sum = 0;
    for (const uint64_t field :
         {uint64_t{magic}, static_cast<uint64_t>(kind), uint64_t{call}, uint64_t{stored_bytes}, time_ns,
          uint64_t{instructions}, uint64_t{depth}, uint64_t{detail}}) {
      sum = (sum + field) * 0x9e3779b97f4a7c15;
      sum ^= sum >> 32;
    }
    return static_cast<uint32_t>(sum);
  }
};
static_assert(sizeof(FrameHeader) == 40);

/// Starts each entry of a code frame.
enum class Table : uint8_t { module, function, block, run };

/// A marker is `marker_bit | kind << 24 | operand count`.
enum class Marker : uint8_t {
  time,       ///< Nanoseconds, low word first.
  signal,     ///< Its number, and an empty block at the interrupted address. The depth goes up.
  gap,        ///< A GapReason, and an empty block at its start.
  stack,      ///< The depth to unwind to, then the function of each frame to push.
  effects,    ///< What the instruction before it changed: a slot and a 64-bit value for each register word.
  registers,  ///< The same, for changes that no instruction made.
};
constexpr uint32_t marker_bit = 1U << 31;
constexpr uint32_t max_marker_operands = (1U << 24) - 1;

/// In a `stack` marker: whichever function the next block is in.
constexpr uint32_t next_function = UINT32_MAX;

enum class GapReason : uint32_t { rseq, vdso, unreadable, damaged, parked };

constexpr uint32_t max_run_blocks = 64;
constexpr uint32_t max_block_instructions = 255;
/// Bounds what a replay keeps for the stack. An 8 MiB stack has room for a sixteenth of it.
constexpr uint32_t max_depth = 1U << 24;

}  // namespace weft::replay
