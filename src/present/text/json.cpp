#include "present/text/json.hpp"

#include <cmath>

#include "present/text/values.hpp"

namespace weft::present {
namespace {

[[gnu::noinline]] void put_json_compound(Output& output, const Value& value) {
  JsonWriter json(output);
  const bool is_array = value.kind() == Kind::array;
  is_array ? json.begin_array() : json.begin_object();
  for (size_t index = 0; index < value.size(); ++index) {
    if (!is_array) json.key(value.type()->members[index].name);
    json.value(value[index]);
  }
  is_array ? json.end_array() : json.end_object();
}

}  // namespace

void put_json_value(Output& output, const Value& value) {
  switch (value.kind()) {
    case Kind::none:
      return output.put("null");
    case Kind::boolean:
      return put_text_value(output, value);
    case Kind::unsigned_integer:
    case Kind::signed_integer:
      return put_decimal(output, value);
    case Kind::real: {
      const auto number = value.as<double>();
      if (std::isfinite(number)) return output.put_real(number);
      return put_json_string(output, std::isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity");
    }
    case Kind::string:
      return put_json_string(output, value.text());
    case Kind::variant:
      return put_json_value(output, value.selected());
    default:
      return put_json_compound(output, value);
  }
}

JsonKey::JsonKey(std::string_view name) : first_(escaped(put_json_string, name) + ':') {
  later_.assign(',' + std::string(first_.view()));
}

JsonWriter& JsonWriter::key(std::string_view name) {
  value(name);
  output_.put(':');
  needs_comma_ = false;
  return *this;
}

}  // namespace weft::present
