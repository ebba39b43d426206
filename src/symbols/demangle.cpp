#include "symbols/demangle.hpp"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>

namespace weft::symbols {
namespace {

constexpr std::string_view operator_word = "operator";

bool starts_operator(std::string_view name, size_t position) {
  return name.substr(position).starts_with(operator_word) &&
         (position == 0 || name[position - 1] == ':' || name[position - 1] == ' ');
}

}  // namespace

std::string demangle(std::string_view symbol) {
  if (!symbol.starts_with("_Z")) return std::string(symbol);
  const std::string_view mangled = symbol.substr(0, symbol.find('@'));
  const std::unique_ptr<char, void (*)(void*)> text(
      abi::__cxa_demangle(std::string(mangled).c_str(), nullptr, nullptr, nullptr), std::free);
  if (text == nullptr) return std::string(symbol);
  return text.get() + std::string(symbol.substr(mangled.size()));
}

std::string_view without_parameters(std::string_view name) {
  size_t position = name.rfind(')');
  if (position == std::string_view::npos || name.find("::", position) != std::string_view::npos) return name;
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
