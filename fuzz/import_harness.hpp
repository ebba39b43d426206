#pragma once

// Opens bytes as a file of a format that is imported, and reads every event and the frames of its stacks.

#include <sys/mman.h>

#include "base/descriptor.hpp"
#include "base/files.hpp"
#include "ctf_harness.hpp"
#include "model/file_format.hpp"

namespace weft::fuzz {

/// Aborts if the trace reads differently in reverse.
inline void import_bytes(const model::FileFormat& format, const uint8_t* bytes, size_t size) {
  const Descriptor file(::memfd_create("trace", 0));
  if (!write_all(file.get(), {reinterpret_cast<const char*>(bytes), size})) std::abort();
  const std::string path = "/proc/self/fd/" + std::to_string(file.get());
  std::unique_ptr<model::Trace> trace;
  try {
    format.has_signature(path);
    trace = format.open(path);
  } catch (const Error&) {
    return;
  }
  trace->open_code()->frame_table();
  for (const auto& stream : trace->streams) {
    const Reading forward = read_stream(*stream, {});
    Reading backward = read_stream(*stream, {.reverse = true});
    std::ranges::reverse(backward.digests);
    if (!forward.has_warnings && forward.digests != backward.digests) std::abort();
    read_stream(*stream, {.begin_ns = forward.middle_ns});
  }
}

}  // namespace weft::fuzz
