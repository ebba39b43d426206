#include "symbols/demangle.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <utility>

#include "base/text.hpp"
#include "base/utf8.hpp"
#include "base/whole_number.hpp"

// From libiberty, whose header redeclares much of the C library.
extern "C" char* rust_demangle(const char* symbol, int options);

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
      } else if (code >= ' ' && (code <= '~' || code >= 0xa0)) {
        append_utf8(name, code);
      } else {
        name.append("$").append(escape).append("$");
      }
    }
  }
  return name;
}

/// The arrow before a Rust function type's result closes nothing.
bool closes_arguments(std::string_view name, size_t position) {
  return name[position] == '>' && (position == 0 || name[position - 1] != '-');
}

/// Rust puts a method's type in brackets, with the trait if there is one. This leaves the type alone.
std::string without_rust_brackets(std::string_view name) {
  size_t type_end = std::string_view::npos;
  int depth = 0;
  for (size_t position = 0; name.starts_with('<') && position < name.size(); ++position) {
    if (name[position] == '<') ++depth;
    if (depth == 1 && name.substr(position).starts_with(" as ")) type_end = std::min(type_end, position);
    if (closes_arguments(name, position) && --depth == 0) {
      if (!name.substr(position + 1).starts_with("::")) break;
      return std::string(name.substr(1, std::min(type_end, position) - 1)).append(name.substr(position + 1));
    }
  }
  return std::string(name);
}

}  // namespace

bool is_mangled(std::string_view symbol) {
  // Rust's v0 scheme goes on with one of the letters that start a path.
  return symbol.starts_with("_Z") || (symbol.starts_with("_R") && symbol.find_first_of("CMXYNI", 2) == 2);
}

std::string demangle(std::string_view symbol) {
  if (!is_mangled(symbol)) return std::string(symbol);
  // ThinLTO adds ".llvm." and a number to a local function that it makes visible to other files.
  symbol = symbol.substr(0, symbol.find(".llvm."));
  const std::string_view mangled = symbol.substr(0, symbol.find('@'));
  const std::string terminated(mangled);
  const std::unique_ptr<char, void (*)(void*)> text(
      symbol.starts_with("_R") ? rust_demangle(terminated.c_str(), 0)
                               : abi::__cxa_demangle(terminated.c_str(), nullptr, nullptr, nullptr),
      std::free);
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
    if (closes_arguments(name, position) || letter == ')' || letter == '}') --depth;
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

std::string without_template_arguments(std::string_view name) {
  const std::string qualified = without_rust_brackets(name);
  std::string result;
  int depth = 0;
  for (size_t position = 0; position < qualified.size(); ++position) {
    if (depth == 0 && starts_operator(qualified, position)) return result.append(qualified.substr(position));
    // Rust writes "sort::<u8>".
    if (qualified[position] == '<' && depth++ == 0 && result.ends_with("::"))
      result.resize(result.size() - 2);
    if (depth == 0) result += qualified[position];
    if (closes_arguments(qualified, position) && depth > 0) --depth;
  }
  return result;
}

}  // namespace weft::symbols
