#pragma once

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

/// "u32", "string", "u8[16]" and so on.
std::string describe_type(const Type& type);

}  // namespace weft::present
