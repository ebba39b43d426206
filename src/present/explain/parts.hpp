#pragma once

// The parts of a span in words. Names from the trace are not escaped.

#include <weft/explain.hpp>

namespace weft::present {

/// "45.0 ms in lookup_cache (service.cpp:57)", then a line for each further function, or link of the chain of
/// wakers: "released by refresher, which slept 45.0 ms in refresh_cache (service.cpp:31)".
std::vector<std::string> describe_part(const Part& part, const Explanation& explanation);

}  // namespace weft::present
