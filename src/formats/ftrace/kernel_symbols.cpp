#include "formats/ftrace/kernel_symbols.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/text.hpp"

namespace weft::ftrace {

KernelSymbols::KernelSymbols(std::string text) : text_(std::move(text)) {
  for (std::string_view rest = text_; !rest.empty();) {
    std::string_view line = trim(take_until(rest, '\n'));
    const uint64_t address = leading_number(take_until(line, ' '), 16).value_or(0);
    const std::string_view type = take_until(line, ' ');
    const std::string_view name = take_until(line, '\t');
    // Absolute symbols and ARM's "$x" markers name no code.
    if (name.empty() || name.starts_with('$') || type == "A" || type == "a") continue;
    symbols_.push_back({address, name, line.size() > 2 ? line.substr(1, line.size() - 2) : ""});
  }
  if (!std::ranges::is_sorted(symbols_, {}, &Symbol::address)) {
    std::ranges::sort(symbols_, {},
                      [](const Symbol& symbol) { return std::pair(symbol.address, symbol.name.data()); });
  }
  for (auto first = symbols_.begin(); first != symbols_.end();) {
    const auto differs = [&](const Symbol& symbol) { return symbol.address != first->address; };
    const auto end = std::find_if(first, symbols_.end(), differs);
    std::reverse(std::exchange(first, end), end);
  }
}

const KernelSymbols::Symbol* KernelSymbols::find(uint64_t address) const {
  // Several names can share an address. Which one trace-cmd shows depends on where its bisection lands in a
  // table that has them in reverse, and bisecting in the same way gives the same name.
  size_t low = 0;
  size_t high = address == 0 ? 0 : symbols_.size();
  while (low < high) {
    const size_t middle = (low + high) / 2;
    if (symbols_[middle].address == address) return &symbols_[middle];
    if (symbols_[middle].address < address) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low == 0 || low == symbols_.size() ? nullptr : &symbols_[low - 1];
}

uint64_t KernelSymbols::address_of(std::string_view name) const {
  const auto symbol = std::ranges::find(symbols_, name, &Symbol::name);
  return symbol == symbols_.end() ? 0 : symbol->address;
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
