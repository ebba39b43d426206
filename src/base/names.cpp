#include "base/names.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <cctype>
#include <numeric>

namespace weft {
namespace {

size_t edit_distance(std::string_view left, std::string_view right) {
  std::vector<size_t> row(right.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  for (const unsigned char letter : left) {
    size_t diagonal = row[0]++;
    for (size_t column = 1; column < row.size(); ++column) {
      const bool differs =
          std::tolower(letter) != std::tolower(static_cast<unsigned char>(right[column - 1]));
      const size_t replaced = diagonal + (differs ? 1 : 0);
      diagonal = row[column];
      row[column] = std::min({replaced, row[column] + 1, row[column - 1] + 1});
    }
  }
  return row.back();
}

/// The edit distance to the whole candidate or, if that is smaller, to its part before or after the colon.
size_t name_distance(std::string_view wanted, std::string_view candidate) {
  size_t distance = edit_distance(wanted, candidate);
  if (const size_t colon = candidate.rfind(':'); colon != std::string_view::npos) {
    const std::string_view wanted_name = wanted.substr(wanted.rfind(':') + 1);
    const size_t penalty = wanted_name.size() == wanted.size() ? 0 : 2;
    distance = std::min({distance, edit_distance(wanted_name, candidate.substr(colon + 1)) + penalty,
                         edit_distance(wanted, candidate.substr(0, colon)) + 1});
  }
  return distance;
}

}  // namespace

bool glob_matches(std::string_view pattern, std::string_view text) {
  return ::fnmatch(std::string(pattern).c_str(), std::string(text).c_str(), 0) == 0;
}

bool event_matches(std::string_view pattern, std::string_view full_name) {
  if (glob_matches(pattern, full_name)) return true;
  const size_t colon = full_name.find(':');
  if (colon == std::string_view::npos || pattern.find(':') != std::string_view::npos) return false;
  return glob_matches(pattern, full_name.substr(0, colon)) ||
         glob_matches(pattern, full_name.substr(colon + 1));
}

std::string c_identifier(std::string_view name) {
  std::string result = name.empty() || std::isdigit(static_cast<unsigned char>(name[0])) != 0 ? "_" : "";
  for (const char letter : name)
    result += std::isalnum(static_cast<unsigned char>(letter)) != 0 ? letter : '_';
  return result;
}

std::vector<std::string> nearest_names(std::string_view wanted, const std::vector<std::string>& candidates,
                                       size_t limit) {
  constexpr size_t longest_compared = 200;
  wanted = wanted.substr(0, longest_compared);
  const size_t tolerance = std::clamp<size_t>(wanted.size() / 3, 2, 5);
  std::vector<std::pair<size_t, std::string>> ranked;
  for (const std::string& candidate : candidates) {
    size_t distance = name_distance(wanted, std::string_view(candidate).substr(0, longest_compared));
    if (wanted.size() >= 3 && candidate.find(wanted) != std::string::npos) {
      distance = std::min(distance, tolerance);
    }
    if (distance <= tolerance) ranked.emplace_back(distance, candidate);
  }
  std::sort(ranked.begin(), ranked.end());
  ranked.erase(std::unique(ranked.begin(), ranked.end()), ranked.end());
  std::vector<std::string> names;
  for (size_t index = 0; index < ranked.size() && index < limit; ++index) {
    names.push_back(std::move(ranked[index].second));
  }
  return names;
}

std::string suggest_names(std::string_view wanted, const std::vector<std::string>& candidates) {
  const std::vector<std::string> names = nearest_names(wanted, candidates);
  if (names.empty()) return {};
  std::string text = "did you mean ";
  for (size_t index = 0; index < names.size(); ++index) {
    if (index > 0) text += index + 1 == names.size() ? " or " : ", ";
    text += names[index];
  }
  return text + "?";
}

}  // namespace weft
