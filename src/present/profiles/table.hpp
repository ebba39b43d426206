#pragma once

#include "present/profiles/wording.hpp"
#include "present/text/json.hpp"

namespace weft::present {

// A row for each function, or for each node of the tree, as Profile::view says.
void put_text_profile(Output& output, const Profile& profile, std::optional<uint64_t> limit);
void put_json_profile(Output& output, const Profile& profile, std::optional<uint64_t> limit);

/// Opens a profile's object, and writes the members that describe the whole.
void begin_profile(JsonWriter& json, const Profile& profile);

}  // namespace weft::present
