#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace weft::ftrace {

/// The table of /proc/kallsyms.
class KernelSymbols {
 public:
  struct Symbol {
    uint64_t address;
    std::string_view name;
    std::string_view module;  ///< Empty for the kernel itself.
  };

  explicit KernelSymbols(std::string text);
  KernelSymbols(const KernelSymbols&) = delete;
  KernelSymbols& operator=(const KernelSymbols&) = delete;

  /// The symbol that `address` lies in; null if none. Nothing says where the last symbol ends, so only its
  /// own address is in it. Valid as long as the table.
  const Symbol* find(uint64_t address) const;

  /// 0 if there is no such symbol. It searches the whole table.
  uint64_t address_of(std::string_view name) const;

  /// A kallsyms text that is just enough to give the same answers for these addresses.
  std::string excerpt(std::span<const uint64_t> addresses) const;

 private:
  std::string text_;
  std::vector<Symbol> symbols_;
};

}  // namespace weft::ftrace
