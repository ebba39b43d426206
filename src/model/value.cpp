#include <fmt/core.h>

#include <algorithm>
#include <weft/value.hpp>

#include "base/error.hpp"
#include "model/types.hpp"

namespace weft {

Value Value::packed_element(size_t index) const {
  const Type& element = *type_->element;
  return model::load_number(element, packed_data() + index * (element.bits / 8));
}

Value Value::member(std::string_view name) const {
  if (kind() == Kind::variant)
    return type_->members[option()].name == name ? selected() : selected().member(name);
  if (kind() != Kind::structure) return {};
  for (size_t index = 0; index < size(); ++index) {
    if (type_->members[index].name == name) return (*this)[index];
  }
  return {};
}

bool Value::has(const Label& label) const {
  if (!is_integer()) return false;
  if (type_ != nullptr && type_->is_bit_map) {
    if (label.low > 63) return false;
    const uint64_t up_to_high = UINT64_MAX >> (63 - std::min<uint64_t>(label.high, 63));
    return (word_ & up_to_high) >> label.low != 0;
  }
  // Counting from the low end gives one test for signed and unsigned ranges.
  return word_ - label.low <= label.high - label.low;
}

const Value& Value::selected_or_refuse(Kind kind, uint64_t word, const char* wanted) {
  if (kind == Kind::variant) return *reinterpret_cast<const Value*>(word);
  static constexpr const char* names[] = {"absent",        "a boolean", "an integer", "an integer",
                                          "a real number", "a string",  "an array",   "a structure"};
  throw Error(EINVAL, fmt::format("a value that is {} was read as {}", names[static_cast<int>(kind)], wanted),
              {}, "check the value's kind first");
}

}  // namespace weft
