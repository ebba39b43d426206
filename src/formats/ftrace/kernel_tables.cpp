#include "formats/ftrace/kernel_tables.hpp"

#include "base/text.hpp"

namespace weft::ftrace {

const KernelSymbols& KernelTables::symbols() const {
  std::call_once(has_symbols_, [&] { symbols_.emplace(load_kallsyms_()); });
  return *symbols_;
}

const std::string* KernelTables::string_at(uint64_t address) const {
  std::call_once(has_strings_, [&] {
    const std::string text = load_strings_();
    // Each line is: 0xffffffff82825f24 : "text"
    for (std::string_view rest = text; !rest.empty();) {
      std::string_view line = trim(take_until(rest, '\n'));
      const std::optional<uint64_t> start = leading_number(take_until(line, ':'), 16);
      if (line.starts_with(' ')) line.remove_prefix(1);
      if (line.starts_with('"')) line.remove_prefix(1);
      if (line.ends_with('"')) line.remove_suffix(1);
      if (line.ends_with("\\n")) line.remove_suffix(2);
      if (start) strings_.emplace(*start, line);
    }
  });
  const auto entry = strings_.find(address);
  return entry == strings_.end() ? nullptr : &entry->second;
}

}  // namespace weft::ftrace
