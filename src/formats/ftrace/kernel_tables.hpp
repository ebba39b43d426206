#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "formats/ftrace/byte_order.hpp"
#include "formats/ftrace/kernel_symbols.hpp"

namespace weft::ftrace {

/// What a trace says about the recording kernel's addresses. Each table is loaded when first used, as the
/// symbols take longer than many a whole trace. Any thread may call.
class KernelTables {
 public:
  using Loader = std::function<std::string()>;

  KernelTables(Machine machine, Loader kallsyms, Loader printk_formats)
      : machine_(machine), load_kallsyms_(std::move(kallsyms)), load_strings_(std::move(printk_formats)) {}

  Machine machine() const { return machine_; }
  /// The tables in the kernel's text form. Each call loads them again.
  std::string kallsyms() const { return load_kallsyms_(); }
  std::string printk_formats() const { return load_strings_(); }
  const KernelSymbols& symbols() const;
  /// The constant string at an address, with its escapes as in C and without a final "\n"; null if unknown.
  const std::string* string_at(uint64_t address) const;

 private:
  Machine machine_;
  Loader load_kallsyms_;
  Loader load_strings_;
  mutable std::once_flag has_symbols_;
  mutable std::once_flag has_strings_;
  mutable std::optional<KernelSymbols> symbols_;
  mutable std::unordered_map<uint64_t, std::string> strings_;
};

}  // namespace weft::ftrace
