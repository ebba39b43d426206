#pragma once

#include <cstdint>
#include <string_view>

namespace weft::model {

/// Why some of a server's traffic shows no requests.
enum class Unpaired : uint8_t { http2, stream, io_uring, too_many };
/// As a trace has them.
inline constexpr std::string_view unpaired_names[] = {"http2", "stream", "io_uring", "too_many"};

}  // namespace weft::model
