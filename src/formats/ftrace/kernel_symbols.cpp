#include "formats/ftrace/kernel_symbols.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "formats/ftrace/text.hpp"

namespace weft::ftrace {

KernelSymbols::KernelSymbols(std::string text) : text_(std::move(text)) {
  for (std::string_view rest = text_; !rest.empty();) {
    std::string_view line = take_until(rest, '\n');
    const uint64_t address = leading_number(take_until(line, ' '), 16).value_or(0);
    const std::string_view type = take_until(line, ' ');
    const std::string_view name = take_until(line, '\t');
    // Hidden addresses read as 0. Absolute symbols and ARM's "$x" markers name no code.
    if (address == 0 || name.empty() || name.starts_with('$') || type == "A" || type == "a") continue;
    symbols_.push_back({address, name, line.size() > 2 ? line.substr(1, line.size() - 2) : ""});
  }
  if (!std::ranges::is_sorted(symbols_, {}, &Symbol::address)) {
    std::ranges::stable_sort(symbols_, {}, &Symbol::address);
  }
}

const KernelSymbols::Symbol* KernelSymbols::find(uint64_t address) const {
  const auto after = std::ranges::upper_bound(symbols_, address, {}, &Symbol::address);
  if (after == symbols_.begin()) return nullptr;
  const uint64_t start = after[-1].address;
  if (after == symbols_.end() && start != address) return nullptr;
  return &*std::ranges::lower_bound(symbols_, start, {}, &Symbol::address);
}

std::string KernelSymbols::excerpt(std::span<const uint64_t> addresses) const {
  std::set<const Symbol*> needed;
  for (const uint64_t address : addresses) {
    const Symbol* const symbol = find(address);
    if (symbol == nullptr) continue;
    needed.insert(symbol);
    const auto after = std::ranges::upper_bound(symbols_, address, {}, &Symbol::address);
    if (after != symbols_.end()) needed.insert(&*after);
  }
  std::string text;
  for (const Symbol* symbol : needed) {
    text += fmt::format("{:016x} t {}", symbol->address, symbol->name);
    text += symbol->module.empty() ? "\n" : fmt::format("\t[{}]\n", symbol->module);
  }
  return text;
}

}  // namespace weft::ftrace
