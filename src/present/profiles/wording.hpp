#pragma once

#include <weft/profile.hpp>

namespace weft::present {

/// "1.20 s on the CPU, in 1,200 samples", escaped for a terminal.
std::string describe_profile(const Profile& profile);
/// What the user should know of a profile that is not in its rows.
std::vector<std::string> profile_warnings(const Profile& profile);

/// "43.0 ms" or "1,200".
std::string format_weight(const Profile& profile, uint64_t weight);
double percent_of(const Profile& profile, uint64_t weight);
/// What Counts::count counts: "call", "sample", "wait" or "event".
std::string_view counted_noun(const Profile& profile);
/// False where each event counts 1, so that their number would repeat the total.
bool is_weighted(const Profile& profile);

// These are not escaped.

/// "shop.cpp:12, shop", or as much of it as is known.
std::string describe_source(const Profile::Function& function);
/// Without parameters and template arguments.
std::string short_name(const Profile::Function& function);

}  // namespace weft::present
