#pragma once

#include "capture/jit/runtime_finder.hpp"
#include "capture/stacks/address_space.hpp"
#include "capture/stacks/mapping_log.hpp"
#include "capture/stacks/stack_fields.hpp"
#include "unwind/stack_record.hpp"
#include "unwind/x86/rule_cache.hpp"
#include "unwind/x86/walk.hpp"

namespace weft::capture {

/// A thread as the kernel saw it at an event.
struct ThreadCopy {
  uint32_t pid;
  unwind::Registers registers;
  std::span<const std::byte> stack;  ///< From the stack pointer upwards.
  size_t room_bytes;                 ///< How much the kernel was asked to copy.
  uint32_t missing_pages = 0;  ///< A bit for each page that could not be read, from the stack pointer's.
  /// Where OpenSSL's SHA-2 for AVX2 keeps the address of its frame. 0 if it is not known.
  uint64_t word_below_sp = 0;
  /// Part of the stack that the thread has left for this one, as for a signal handler with a stack of its
  /// own.
  std::span<const std::byte> other_stack;
  uint64_t other_address = 0;
  /// What the kernel has found by following rbp: the instruction pointer, and then return addresses.
  std::span<const uint64_t> frame_pointer_chain;
  /// If it is given, the stack that such a handler has interrupted is read from the thread itself.
  uint32_t tid = 0;
  uint64_t time_ns = 0;  ///< On the kernel's clock.
};

/// Turns copies of stacks into addresses, and logs the mappings that those lie in.
class Unwinder {
 public:
  Unwinder(CodeFiles& files, MappingLog& log) : files_(files), log_(log), runtimes_(files, log.output()) {}

  /// The result is valid until the next call. `depth` is at most unwind::max_stack_depth.
  StackFields unwind(AddressSpace& space, const ThreadCopy& copy, size_t depth);
  /// The stack pointer in each frame of that result.
  std::span<const uint64_t> stack_pointers() const { return stack_pointers_; }
  /// Whether it has met a JVM or V8, whose frames are best named soon after their event.
  bool has_met_runtime() const { return runtimes_.has_found_any(); }

 private:
  class Thread;

  /// For a walk that has ended just beyond the signal frame at `frame_address`. Nothing if it gets no
  /// further.
  std::optional<StackFields> unwind_beyond_handler(AddressSpace& space, ThreadCopy copy, size_t depth,
                                                   uint64_t frame_address);

  CodeFiles& files_;
  MappingLog& log_;
  RuntimeFinder runtimes_;
  std::vector<uint64_t> runtime_frames_;
  std::unique_ptr<unwind::RuleCache<16>> rules_ = std::make_unique<unwind::RuleCache<16>>();
  std::pair<uint32_t, uint64_t> last_hole_;
  size_t last_reach_bytes_ = 0;
  uint64_t frames_[unwind::max_stack_depth] = {};
  uint64_t stack_pointers_[unwind::max_stack_depth] = {};
};

}  // namespace weft::capture
