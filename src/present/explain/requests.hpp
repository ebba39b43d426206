#pragma once

// What a request was queued behind, and what it asked of other servers, in words. Names from the trace are
// not escaped.

#include <weft/explain.hpp>

namespace weft::present {

/// " behind KEYS from another client", or nothing if the server served no other request.
std::string describe_queue(const Part& queued);

/// " for GET /cart to 10.0.0.7:80"
std::string describe_upstream_call(const Part& upstream);

/// What weft could not pair, and what the user can do.
std::string describe_unpaired_traffic(const Explanation& explanation);

}  // namespace weft::present
