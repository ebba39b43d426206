#pragma once

// The one way in which weft writes JSON. It goes straight to an Output, and builds no tree.
//
//   JsonWriter json(output);
//   json.object([&] {
//     json.member("name", name);
//     json.key("counts").array(counts);
//   });

#include <concepts>
#include <optional>

#include <weft/value.hpp>

#include "present/text/escapes.hpp"

namespace weft::present {

/// Every integer is a number, and a variant is its selected value. JSON has no number for NaN and the
/// infinities, so these are strings.
void put_json_value(Output& output, const Value& value);

/// A key that is escaped once and written often.
class JsonKey {
 public:
  explicit JsonKey(std::string_view name);
  const Snippet& text(bool with_comma) const { return with_comma ? later_ : first_; }

 private:
  Snippet first_, later_;
};

/// Places the commas and escapes the text. The caller pairs the brackets, and gives each key one value.
class JsonWriter {
 public:
  explicit JsonWriter(Output& output) : output_(output) {}
  JsonWriter(const JsonWriter&) = delete;

  /// For a literal, which must need no escapes.
  template <size_t size>
  JsonWriter& key(const char (&name)[size]) {
    char* at = output_.room(size + 3);
    *at = ',';
    at += needs_comma_ ? 1 : 0;
    *at = '"';
    std::memcpy(at + 1, name, size - 1);
    at[size] = '"';
    at[size + 1] = ':';
    output_.commit(at + size + 2);
    needs_comma_ = false;
    return *this;
  }
  JsonWriter& key(const JsonKey& name) {
    output_.put(name.text(needs_comma_));
    needs_comma_ = false;
    return *this;
  }
  JsonWriter& key(std::string_view name);

  void null() { raw().put("null"); }
  void value(std::string_view text) { put_json_string(raw(), text); }
  void value(const Value& field) { put_json_value(raw(), field); }
  template <std::integral Number>
  void value(Number number) {
    if constexpr (std::same_as<Number, bool>) {
      raw().put(number ? "true" : "false");
    } else if constexpr (std::is_signed_v<Number>) {
      raw().put_signed(number);
    } else {
      raw().put_unsigned(number);
    }
  }
  template <class Item>
  void value(const std::optional<Item>& item) {
    item ? value(*item) : null();
  }
  void text_or_null(std::string_view text) { text.empty() ? null() : value(text); }
  /// A string such as "0x1f", since many readers of JSON round numbers beyond 2^53.
  void address(uint64_t number) {
    raw().put('"');
    output_.put_hexadecimal(number);
    output_.put('"');
  }

  void member(const auto& name, const auto& item) { key(name).value(item); }

  void begin_object() { open('{'); }
  void end_object() { close('}'); }
  void begin_array() { open('['); }
  void end_array() { close(']'); }

  void object(const auto& write_members) {
    begin_object();
    write_members();
    end_object();
  }
  /// Calls `write` for each of the first `limit` items.
  void array(const auto& items, const auto& write, size_t limit = SIZE_MAX) {
    begin_array();
    for (const auto& item : items) {
      if (limit-- == 0) break;
      write(item);
    }
    end_array();
  }
  void array(const auto& items) {
    array(items, [&](const auto& item) { value(item); });
  }
  /// The same, with an object around what each call writes.
  void objects(const auto& items, const auto& write_members, size_t limit = SIZE_MAX) {
    array(items, [&](const auto& item) { object([&] { write_members(item); }); }, limit);
  }
  /// An array of values of different types.
  void tuple(const auto&... items) {
    begin_array();
    (value(items), ...);
    end_array();
  }

  /// The output, for a value or for members that are JSON already.
  Output& raw() {
    if (needs_comma_) output_.put(',');
    needs_comma_ = true;
    return output_;
  }
  /// Puts the next item on a line of its own. One must follow.
  void break_line() {
    raw().end_line();
    needs_comma_ = false;
  }

 private:
  void open(char bracket) {
    raw().put(bracket);
    needs_comma_ = false;
  }
  void close(char bracket) {
    output_.put(bracket);
    needs_comma_ = true;
  }

  Output& output_;
  bool needs_comma_ = false;
};

/// What `write` makes with a JsonWriter, as a string.
std::string json_text(const auto& write) {
  Output output;
  JsonWriter json(output);
  write(json);
  return std::string(output.view());
}

}  // namespace weft::present
