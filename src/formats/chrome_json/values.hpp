#pragma once

#include <simdjson.h>

#include <optional>

#include "formats/imported/fields.hpp"

namespace weft::chrome_json {

using Element = simdjson::dom::element;
/// A member that may be missing.
using Found = simdjson::simdjson_result<Element>;

class Parser {
 public:
  /// `text` has Input::padding after it. The value lasts until the next call. Bytes that are not UTF-8 are
  /// taken for Latin-1.
  Found parse(std::string_view text);
  /// As an array, of which `text` is the inside. It must be valid as it stands.
  Found parse_elements(std::string_view text);

 private:
  simdjson::dom::parser parser_;
  std::string array_;
};

// Each of these is empty for a value of another kind.
std::string_view text_of(const Found& value);
/// Some tools put numbers in quotes.
std::optional<int64_t> integer_of(const Found& value);
std::optional<int64_t> microseconds_as_ns(const Found& value);
/// A text or a number, as text.
std::string id_of(Found value);

/// Each member of an object is a field of its own, such as `data_url`. An array is kept as its JSON.
void add_value(std::string_view name, Element value, imported::Fields& fields);

}  // namespace weft::chrome_json
