#pragma once

#include <optional>

#include "capture/jit/jit_runtime.hpp"

namespace weft::capture {

/// Where a HotSpot JVM keeps what weft reads, from the tables that it exports for debuggers
/// (gHotSpotVMStructs). Members have the names of HotSpot's own. Those that are optional exist only in some
/// versions.
struct HotSpotLayout {
  struct Member {
    uint64_t offset = 0;  ///< For a static member, its address.
    size_t size = 0;      ///< 0 if this version has no such member.

    explicit operator bool() const { return size != 0; }
    /// Without its sign. 0 if it cannot be read.
    uint64_t of(ProcessMemory& memory, uint64_t object) const;
  };

  /// Nothing if a member that weft needs is missing.
  static std::optional<HotSpotLayout> read(ProcessMemory& memory, const RuntimeSymbols& symbols);

  /// From JDK 20, compressed numbers have no zero bytes.
  bool avoids_zero_bytes = false;
  Member call_stub_return_address;

  struct {
    Member heaps, only_heap, array_length, array_data;
    Member memory, segmap, log2_segment_size, low, high, is_used;
    uint64_t block_header_bytes = 0;
  } cache;
  struct {
    Member name, size, frame_size, frame_complete_offset, code_begin, code_offset;
    Member data_offset, mutable_data, relocation_size;
  } blob;
  struct {
    Member method, compile_id, orig_pc_offset, deopt_handler_begin, deopt_offset;
    Member handle_deopt_begin, handle_deopt_offset;  ///< The same for calls of a MethodHandle.
    Member immutable_data, metadata_offset, scopes_pcs_offset, dependencies_offset;
    Member scopes_data_begin, scopes_data_offset;
  } nmethod;
  struct {
    Member pc_offset, scope_decode_offset;
    uint64_t bytes = 0;
  } pc_desc;
  struct {
    Member const_method, constants, flags, code_size, name_index;
    uint64_t const_method_bytes = 0;
  } method;
  struct {
    Member holder, source_file_index, class_source_file_index, class_name, symbol_length, symbol_body;
    uint64_t bytes = 0;
  } pool;
};

}  // namespace weft::capture
