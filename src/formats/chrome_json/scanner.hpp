#pragma once

#include <optional>

#include "formats/imported/input.hpp"

namespace weft::chrome_json {

/// Cuts a file into JSON values, without checking them. simdjson takes a document whole, whereas a trace can
/// be larger than the memory, and is valid without its end.
class Scanner {
 public:
  explicit Scanner(const std::string& path) : input_(path, imported::Input::Content::text) {}

  /// The next character that is no blank, comma or colon. Empty at the end of the file.
  std::optional<char> peek();
  void skip(size_t size) { input_.skip(size); }
  /// A guess at the object that peek() found: its line up to the last brace. Empty if the window lacks that.
  std::string_view guess_object() const { return guess_object_in(input_.window()); }
  /// A guess at that object and the next few dozen, or empty.
  std::string_view guess_objects();
  static constexpr size_t least_guessed_bytes = size_t{8} << 10;
  /// If the value that peek() found does not end on its line, a guess at an object on the next one, and how
  /// far away that is.
  std::pair<std::string_view, size_t> guess_object_after_open_line();
  /// The value that peek() found the start of, with Input::padding after it. It lasts until the next call.
  /// Empty if the file ends first, or it is too long.
  std::optional<std::string_view> take_value();

  uint64_t offset() const { return input_.offset(); }
  bool has_overlong_value() const { return input_.is_full(); }

 private:
  static std::string_view guess_object_in(std::string_view text) {
    const size_t end = text.find('\n');
    return end == std::string_view::npos ? std::string_view() : text.substr(0, text.rfind('}', end) + 1);
  }

  imported::Input input_;
};

}  // namespace weft::chrome_json
