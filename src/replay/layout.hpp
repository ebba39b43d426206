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
//
// With --memory, a run also has access sites (replay/code.hpp), which say how the address and value of each
// access follow from a few 64-bit words that are logged each time that it runs. replay/values.hpp packs those
// into a `changes` and a `deltas` frame. Accesses that no site describes are spelt out in markers.
//
// With --times, a `times` frame has LEB128 numbers: the call's net time at the start of the path frame, and
// then, for each block that ends in a call or a return, the nanoseconds since the net time was last given.
//
// These three side frames come right before their path frame, and depend on no other.

#include <cstdint>
#include <initializer_list>

namespace weft::replay {

constexpr const char* log_name = "weft/instructions";
constexpr uint32_t frame_magic = 0x31544957;  // "WIT1"
constexpr uint32_t max_frame_bytes = 16 << 20;

enum class FrameKind : uint32_t { code, begin, path, end, changes, deltas, times };

/// A begin frame has a pid, a tid, the function's name and these flags. An end frame has the signal, the
/// dropped instructions and the net time. What a frame lacks at its end is 0.
enum CallFlag : uint8_t { whole_thread_flag = 1, memory_flag = 2, times_flag = 4 };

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
enum class Table : uint8_t { module, function, block, run, run_with_sites };

/// A marker is `marker_bit | kind << 24 | operand count`.
enum class Marker : uint8_t {
  time,       ///< Nanoseconds, low word first. With --times, then the net time.
  signal,     ///< Its number, and an empty block at the interrupted address. The depth goes up.
  gap,        ///< A GapReason, and an empty block at its start.
  stack,      ///< The depth to unwind to, then the function of each frame to push.
  effects,    ///< What the instruction before it changed: a slot and a 64-bit value for each register word.
  registers,  ///< The same, for changes that no instruction made.
  /// The signal, its code, whether it is fatal, a block with the faulting instruction or none, the address
  /// and the registers.
  fault,
  /// Accesses of the block before it, in the same frame. Each is AccessFlags with, from bit 8, the number of
  /// instructions that follow it in the block; its address; its size; and its value, padded to whole words.
  accesses,
  memory,  ///< The same, for accesses without an instruction.
  /// Starts a frame. For each call that has not returned, outermost first: its return address, and its
  /// caller's function, with `marker_bit` for a signal.
  callers,
  /// With --memory: the begin and end of the pages that the system call before it has unmapped, and where it
  /// has moved them or 0.
  unmapped,
};
enum AccessFlag : uint8_t { write_flag = 1, kernel_flag = 2, value_flag = 4 };
constexpr uint32_t fault_operands = 6 + 2 * 17;
constexpr uint32_t marker_bit = 1U << 31;
constexpr uint32_t max_marker_operands = (1U << 24) - 1;

/// In a `stack` marker: whichever function the next block is in.
constexpr uint32_t next_function = UINT32_MAX;

enum class GapReason : uint32_t { rseq, vdso, unreadable, damaged, parked };

constexpr uint32_t marker_word(Marker kind, uint32_t operands) {
  return marker_bit | static_cast<uint32_t>(kind) << 24 | operands;
}
constexpr Marker kind_of_marker(uint32_t word) { return static_cast<Marker>((word & ~marker_bit) >> 24); }
/// A 64-bit operand, which takes two words.
constexpr uint64_t wide_operand(const uint32_t* words) { return words[0] | uint64_t{words[1]} << 32; }

/// Larger accesses are logged without their values.
constexpr uint64_t max_value_bytes = 1 << 20;
/// A `callers` marker has the innermost this many.
constexpr uint32_t max_listed_callers = 1 << 20;
constexpr uint32_t max_run_words = 4096;
constexpr uint32_t max_run_blocks = 64;
constexpr uint32_t max_block_instructions = 255;
/// Bounds what a replay keeps for the stack. An 8 MiB stack has room for a sixteenth of it.
constexpr uint32_t max_depth = 1U << 24;

}  // namespace weft::replay
