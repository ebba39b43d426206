#include "tables/table.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/names.hpp"

namespace weft::tables {

Form form_of(const Type& type) {
  switch (type.kind) {
    case Kind::boolean:
      return Form::boolean;
    case Kind::signed_integer:
      return Form::integer;
    case Kind::unsigned_integer:
      // In a narrow or an unsigned column, differences would wrap around.
      return type.bits < 64 ? Form::integer : Form::natural;
    case Kind::real:
      return Form::real;
    case Kind::string:
      return Form::text;
    case Kind::array: {
      const Type& element = *type.element;
      const bool is_byte =
          element.kind == Kind::unsigned_integer && element.bits == 8 && !element.is_optional;
      return is_byte ? Form::bytes : Form::compound;
    }
    case Kind::structure:
      // Parquet has no empty structures.
      return type.members.empty() ? Form::mixed : Form::compound;
    default:
      return Form::mixed;
  }
}

bool Condition::allows(int64_t number) const {
  return number >= least && number <= most && (!numbers || std::ranges::binary_search(*numbers, number));
}

bool Condition::allows(std::string_view text) const {
  return !texts || std::binary_search(texts->begin(), texts->end(), text);
}

const Condition& Scan::on(size_t column) const {
  static const Condition none;
  const auto found = conditions.find(column);
  return found != conditions.end() ? found->second : none;
}

std::vector<size_t> Table::pick(const std::optional<std::vector<std::string>>& names) const {
  std::vector<size_t> places;
  if (!names) {
    for (size_t place = 0; place < columns.size(); ++place) {
      if (columns[place].shown != Column::Shown::if_named) places.push_back(place);
    }
    return places;
  }
  for (const std::string& name : *names) {
    const size_t place = std::ranges::find(columns, name, &Column::name) - columns.begin();
    if (place == columns.size()) {
      std::vector<std::string> known(columns.size());
      std::ranges::transform(columns, known.begin(), &Column::name);
      const std::string suggestion = suggest_names(name, known);
      throw Error(ENOENT, fmt::format("the rows have no column '{}'", name), {},
                  suggestion.empty() ? "leave out the names to get every column" : suggestion);
    }
    if (std::ranges::count(places, place) == 0) places.push_back(place);
  }
  return places;
}

}  // namespace weft::tables
