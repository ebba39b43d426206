#pragma once

// The stored form of a `deltas` frame. Four fifths of the deltas fit in two bytes, and dropping the rest
// takes far less time than zstd would need for them.
//
//   count     32 bits
//   sizes     two bits for each delta, low bits first: its bytes, less one
//   numbers   each delta, shifted left by one and inverted if negative, in that many bytes

#include "replay/path_frame.hpp"

namespace weft::replay {

/// No deltas take no bytes.
void shorten_deltas(std::span<const uint8_t> deltas, Buffer<uint8_t>& stored);
/// Leaves `deltas` empty if `stored` is cut short.
void widen_deltas(std::span<const uint8_t> stored, Buffer<uint8_t>& deltas);

}  // namespace weft::replay
