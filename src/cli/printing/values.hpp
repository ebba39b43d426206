#pragma once

#include <optional>
#include <string>

#include <weft/event.hpp>

#include "cli/printing/output.hpp"

namespace weft::cli {

/// For people: in the type's base, with labels.
void put_text_value(Output& output, const Value& value);
/// Every integer is a number, and a variant is its selected value. JSON has no number for NaN and the
/// infinities, so these are strings.
void put_json_value(Output& output, const Value& value);

void put_json_number(Output& output, std::optional<int64_t> number);
/// The members of a loss's object, without the braces.
void put_json_loss(Output& output, const Loss& loss);
/// "12 events", "2 packets", or "events" where there is no count.
std::string describe_amount(const Loss& loss);

/// "u32", "string", "u8[16]" and so on.
std::string describe_type(const Type& type);

}  // namespace weft::cli
