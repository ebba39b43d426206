#pragma once

#include <optional>
#include <string>

#include <weft/event.hpp>

#include "present/text/output.hpp"

namespace weft::present {

/// `value` must be an integer.
inline void put_decimal(Output& output, const Value& value) {
  const bool is_negative = value.kind() == Kind::signed_integer && static_cast<int64_t>(value.bits()) < 0;
  if (is_negative) output.put('-');
  output.put_unsigned(is_negative ? 0 - value.bits() : value.bits());
}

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

}  // namespace weft::present
