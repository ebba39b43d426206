#include "spans/request_names.hpp"

#include <algorithm>

namespace weft::spans {
namespace {

constexpr std::string_view placeholder = "{id}", digits = "0123456789";

bool is_made_of(std::string_view text, std::string_view letters) {
  return text.find_first_not_of(letters) == std::string_view::npos;
}

/// A hash, a UUID, or a long mix of letters and digits.
bool is_opaque_id(std::string_view word) {
  size_t number_count = 0;
  for (size_t at = 0; (at = word.find_first_of(digits, at)) != std::string_view::npos; ++number_count)
    at = word.find_first_not_of(digits, at);
  if (is_made_of(word, "0123456789abcdefABCDEF-")) return word.size() >= (number_count != 0 ? 6 : 16);
  return word.size() >= 12 && number_count >= 3;
}

void append_folded(std::string_view word, std::string& folded) {
  if (is_opaque_id(word)) return void(folded += placeholder);
  // Versions and names such as "v2", "s3" and "oauth2" end in one digit.
  const size_t first_digit = word.find_first_of(digits);
  if (first_digit != 0 && first_digit == word.size() - 1 &&
      word.find_first_of("-_") == std::string_view::npos)
    return void(folded += word);
  for (size_t at = 0; (at = word.find_first_of(digits)) != std::string_view::npos;) {
    folded.append(word.substr(0, at)).append(placeholder);
    word.remove_prefix(std::min(word.find_first_not_of(digits, at), word.size()));
  }
  folded += word;
}

/// Where the word that starts `path` ends: at a separator, or at an escape such as "%20".
size_t end_of_word(std::string_view path) { return std::min(path.find_first_of("/.%"), path.size()); }

/// The length of the separator or the escape that starts `path`.
size_t separator_length(std::string_view path) {
  return path[0] == '%' && path.size() >= 3 && is_made_of(path.substr(1, 2), "0123456789abcdefABCDEF") ? 3
                                                                                                       : 1;
}

}  // namespace

std::string fold_request_name(std::string_view request) {
  std::string folded(request.substr(0, request.find('/')));
  for (request.remove_prefix(folded.size()); !request.empty();) {
    const size_t separator = separator_length(request);
    folded += request.substr(0, separator);
    request.remove_prefix(separator);
    const size_t end = end_of_word(request);
    append_folded(request.substr(0, end), folded);
    request.remove_prefix(end);
  }
  return folded;
}

uint32_t RequestNames::number_of(std::string_view request) {
  if (request == last_request_ && !names_.empty()) return last_number_;
  last_request_ = request;
  std::string folded = fold_request_name(request);
  if (names_.size() >= max_names && !numbers_.contains(folded)) folded = other_name;
  const auto [place, is_new] = numbers_.try_emplace(std::move(folded), static_cast<uint32_t>(names_.size()));
  if (is_new) names_.push_back(place->first);
  return last_number_ = place->second;
}

}  // namespace weft::spans
