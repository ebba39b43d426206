#pragma once

#include <weft/profile.hpp>

#include "present/text/json.hpp"

namespace weft::present {

/// "12 events", "2 packets", or "events" where there is no count.
std::string describe_amount(const Loss& loss);
/// "12 events and 2 packets"
std::string describe_amount(const LossTotal& lost);

/// The members of a loss's object.
void write_loss(JsonWriter& json, const Loss& loss);

}  // namespace weft::present
