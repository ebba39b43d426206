#pragma once

#include "formats/tracedat/input.hpp"

namespace weft::tracedat {

enum class Compression : uint8_t { none, zstd, zlib };

/// Whether `start`, of 4 bytes, can be the start of a compressed stream.
bool starts_stream(Compression compression, const std::byte* start);

/// Returns the bytes written. That is fewer than `to` holds if the stream is cut short, and 0 if it is
/// damaged. Any thread may call.
size_t decompress(Compression compression, Bytes from, std::span<std::byte> to);

}  // namespace weft::tracedat
