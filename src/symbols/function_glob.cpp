#include "symbols/function_glob.hpp"

#include <algorithm>
#include <cctype>
#include <set>

#include "base/names.hpp"
#include "symbols/demangle.hpp"

namespace weft::symbols {
namespace {

bool is_word_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

bool is_operator_at(std::string_view text, size_t position) {
  constexpr std::string_view word = "operator";
  const std::string_view rest = text.substr(position);
  return rest.starts_with(word) && (position == 0 || text[position - 1] == ':') &&
         rest.size() > word.size() && !is_word_letter(rest[word.size()]);
}

/// The length of the set of letters that `text` starts with, or 0. "[abi:cxx11]" and Go's "[go.shape.int]"
/// are not sets.
size_t set_length(std::string_view text) {
  const size_t end = text.find(']');
  if (!text.starts_with('[') || end == std::string_view::npos || end == 1) return 0;
  const auto belongs = [](char letter) {
    return is_word_letter(letter) || letter == '-' || letter == '!' || letter == '^';
  };
  return std::ranges::all_of(text.substr(1, end - 1), belongs) ? end + 1 : 0;
}

}  // namespace

std::optional<FunctionGlob> FunctionGlob::parse(std::string_view text) {
  std::string pattern;
  bool has_wildcard = false;
  bool is_in_operator = false;
  int depth = 0;
  for (size_t position = 0; position < text.size(); ++position) {
    const char letter = text[position];
    is_in_operator = is_in_operator || (depth == 0 && is_operator_at(text, position));
    if (depth == 0 && !is_in_operator) {
      if (letter == ' ') return std::nullopt;
      if (const size_t length = letter == '*' || letter == '?' ? 1 : set_length(text.substr(position))) {
        pattern += text.substr(position, length);
        position += length - 1;
        has_wildcard = true;
        continue;
      }
    }
    if (letter == '(' || letter == '<' || letter == '[') ++depth;
    if ((letter == ')' || letter == '>' || letter == ']') && depth > 0) --depth;
    if (letter == '*' || letter == '?' || letter == '[' || letter == '\\') pattern += '\\';
    pattern += letter;
  }
  return has_wildcard ? std::optional(FunctionGlob(std::move(pattern))) : std::nullopt;
}

bool FunctionGlob::matches(std::string_view symbol) const {
  symbol = original_symbol(symbol);
  if (!is_mangled(symbol) || is_mangled(pattern_)) return glob_matches(pattern_, symbol);
  const std::string qualified = qualified_name(demangle(symbol));
  // "shop::*" must not match std::vector<shop::Item>::size.
  const bool has_arguments = pattern_.find('<') != std::string::npos;
  const std::string name = has_arguments ? qualified : without_template_arguments(qualified);
  int depth = 0;
  for (size_t start = 0; start < name.size(); ++start) {
    const bool starts_scope =
        start == 0 || (depth == 0 && start >= 2 && name.compare(start - 2, 2, "::") == 0);
    if (starts_scope && glob_matches(pattern_, std::string_view(name).substr(start))) return true;
    if (name[start] == '<' || name[start] == '(') ++depth;
    if (name[start] == '>' || name[start] == ')') --depth;
  }
  return false;
}

std::vector<Entry> FunctionGlob::match_in(Binary& binary) const {
  std::vector<Entry> entries;
  std::set<std::string_view> whole_functions;
  const auto is_lesser = [](const Function& function) {
    return function.is_old_version || is_split_part(function);
  };
  for (const Function& function : binary.functions().all()) {
    // The entry point is not called, and never returns.
    if (function.symbol.ends_with("@plt") || is_cold_part(function) ||
        function.address == binary.file().entry_address() || !matches(function.symbol))
      continue;
    entries.push_back({&binary, &function});
    if (!is_lesser(function)) whole_functions.insert(original_symbol(function.symbol));
  }
  // As in match_function.
  std::erase_if(entries, [&](const Entry& entry) {
    return is_lesser(*entry.function) && whole_functions.contains(original_symbol(entry.function->symbol));
  });
  return entries;
}

std::vector<Entry> FunctionGlob::find(std::span<Binary* const> binaries, size_t limit) const {
  std::vector<Entry> found;
  std::vector<Entry> found_private;
  std::set<std::string_view> earlier_symbols;
  for (Binary* binary : binaries) {
    const size_t earlier_count = found.size();
    for (const Entry& entry : match_in(*binary)) {
      std::vector<Entry>& list = binary != binaries[0] && entry.function->is_local ? found_private : found;
      const bool is_alias = !list.empty() && list.back().binary == binary &&
                            list.back().function->address == entry.function->address;
      if (!is_alias && !earlier_symbols.contains(entry.function->symbol)) list.push_back(entry);
    }
    if (found.size() > limit) break;
    for (const Entry& entry : std::span(found).subspan(earlier_count)) {
      if (!entry.function->is_local) earlier_symbols.insert(entry.function->symbol);
    }
  }
  return found.empty() ? found_private : found;
}

}  // namespace weft::symbols
