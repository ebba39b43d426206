#include "symbols/demangle.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <utility>

#include "base/text.hpp"
#include "base/whole_number.hpp"

namespace weft::symbols {
namespace {

constexpr std::string_view operator_word = "operator";

bool starts_operator(std::string_view name, size_t position) {
  return name.substr(position).starts_with(operator_word) &&
         (position == 0 || name[position - 1] == ':' || name[position - 1] == ' ');
}

/// Rust's legacy mangling is C++'s, with a hash as the last component. Empty for a name that has no such
/// hash.
std::string_view without_rust_hash(std::string_view name) {
  const size_t mark = name.rfind("::h");
  if (mark == std::string_view::npos) return {};
  const std::string_view hash = name.substr(mark + 3);
  return hash.size() == 16 && whole_number<uint64_t>(hash, 16) ? name.substr(0, mark) : std::string_view();
}

/// Rust writes "<" as "$LT$", a space as "$u20$" and "::" within a name as "..".
std::string unescape_rust(std::string_view rest) {
  static constexpr std::pair<std::string_view, char> escapes[] = {
      {"LT", '<'}, {"GT", '>'}, {"LP", '('}, {"RP", ')'}, {"C", ','}, {"RF", '&'}, {"BP", '*'}, {"SP", '@'}};
  std::string name;
  while (!rest.empty()) {
    if (rest.starts_with("_$") && (name.empty() || name.ends_with(':'))) rest.remove_prefix(1);
    const char letter = rest[0];
    rest.remove_prefix(1);
    if (letter == '.' && rest.starts_with('.')) {
      name += "::";
      rest.remove_prefix(1);
    } else if (letter != '$') {
      name += letter;
    } else {
      const std::string_view escape = take_until(rest, '$');
      const auto* const known = std::ranges::find(escapes, escape, &std::pair<std::string_view, char>::first);
      const int code = escape.starts_with('u') ? whole_number<int>(escape.substr(1), 16).value_or(0) : 0;
      if (known != std::end(escapes)) {
        name += known->second;
      } else if (code >= ' ' && code <= '~') {
        name += static_cast<char>(code);
      } else {
        name.append("$").append(escape).append("$");
      }
    }
  }
  return name;
}

}  // namespace

std::string demangle(std::string_view symbol) {
  if (!symbol.starts_with("_Z")) return std::string(symbol);
  // ThinLTO adds ".llvm." and a number to a local function that it makes visible to other files.
  symbol = symbol.substr(0, symbol.find(".llvm."));
  const std::string_view mangled = symbol.substr(0, symbol.find('@'));
  const std::unique_ptr<char, void (*)(void*)> text(
      abi::__cxa_demangle(std::string(mangled).c_str(), nullptr, nullptr, nullptr), std::free);
  if (text == nullptr) return std::string(symbol);
  const std::string_view rust = without_rust_hash(text.get());
  return (rust.empty() ? text.get() : unescape_rust(rust)) + std::string(symbol.substr(mangled.size()));
}

std::string_view without_parameters(std::string_view name) {
  size_t position = name.rfind(')');
  if (position == std::string_view::npos || name.find_first_of(":>", position) != std::string_view::npos)
    return name;
  for (int depth = 0; position > 0; --position) {
    if (name[position] == ')') ++depth;
    if (name[position] == '(' && --depth == 0) return name.substr(0, position);
  }
  return name;
}

std::string qualified_name(std::string_view demangled) {
  std::string_view name = without_parameters(demangled);
  size_t start = 0;
  int depth = 0;
  for (size_t position = 0; position < name.size(); ++position) {
    if (depth == 0 && starts_operator(name, position)) break;
    const char letter = name[position];
    if (letter == '<' || letter == '(' || letter == '{') ++depth;
    if (letter == '>' || letter == ')' || letter == '}') --depth;
    // Only a template's name comes with a return type; "f() const::g" has a space too.
    if (letter == ' ' && depth == 0 && name.ends_with('>')) start = position + 1;
  }
  std::string result(name.substr(start));
  for (size_t tag = 0; (tag = result.find("[abi:", tag)) != std::string::npos;) {
    const size_t end = result.find(']', tag);
    result.erase(tag, end == std::string::npos ? end : end + 1 - tag);
  }
  return result;
}

std::string without_template_arguments(std::string_view qualified) {
  std::string result;
  int depth = 0;
  for (size_t position = 0; position < qualified.size(); ++position) {
    if (depth == 0 && starts_operator(qualified, position)) return result.append(qualified.substr(position));
    if (qualified[position] == '<') ++depth;
    if (depth == 0) result += qualified[position];
    if (qualified[position] == '>' && depth > 0) --depth;
  }
  return result;
}

}  // namespace weft::symbols
