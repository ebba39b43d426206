#pragma once

// A stack as a traced program hands it to its recorder, with no padding:
//
//   StackHeader | frame_count addresses | module_count times: ModuleHeader, build id, path
//
// Every stack names the modules that it passes through. So its names are right however briefly the process or
// a plug-in lived, and whichever other events were dropped, with no help from the kernel.

#include <cstddef>
#include <cstdint>

namespace weft::unwind {

/// A stack's flags, as a trace stores them.
constexpr uint8_t stack_cut = 1;      ///< There are more frames than these.
constexpr uint8_t stack_guessed = 2;  ///< Some frame had no unwind table.

struct StackHeader {
  uint16_t frame_count;
  uint8_t module_count;
  uint8_t flags;  ///< stack_cut and stack_guessed.
};

struct ModuleHeader {
  uint64_t begin;
  uint64_t bias;  ///< What the loader added to the file's addresses.
  uint32_t size;
  uint16_t build_id_size;
  uint16_t path_size;  ///< The path is as the loader has it, so it may be relative.
};
static_assert(sizeof(StackHeader) == 4 && sizeof(ModuleHeader) == 24);

constexpr size_t max_stack_depth = 1024;

/// Room for the frames, and for a dozen modules with paths of the usual length.
constexpr size_t stack_record_capacity(size_t depth) { return sizeof(StackHeader) + depth * 8 + 1536; }

}  // namespace weft::unwind
