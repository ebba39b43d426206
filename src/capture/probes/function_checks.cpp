#include "capture/probes/function_checks.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "symbols/demangle.hpp"

namespace weft::capture {
namespace {

using symbols::Binary;

/// Looking for inlined copies reads all of the DWARF, which takes about a second at this size.
constexpr size_t max_searched_debug_bytes = size_t{32} << 20;

bool can_search_debug_info(Binary& binary) {
  const auto debug_info = binary.file().section(".debug_info");
  return debug_info ? debug_info->bytes.size() <= max_searched_debug_bytes
                    : binary.go_table() != nullptr && binary.debug_info() == nullptr;
}

}  // namespace

const char* reason_to_skip(CodeMap& code, const symbols::Function& function) {
  if (function.is_ifunc) return "it only chooses an implementation";
  // A breakpoint in data would change them.
  if (function.is_label) return "its symbol is not marked as a function";
  if (thunk_at(code, function.address)) return "it stands in for a jump";
  return find_begin_site(code, function.address) ? nullptr : "the kernel cannot probe its start";
}

void refuse_ifunc(Binary& binary, const symbols::Function& function) {
  std::string variants;
  const std::string prefix = fmt::format("__{}_", function.symbol);
  for (const symbols::Function& other : binary.functions().all()) {
    if (other.symbol.starts_with(prefix) && !other.is_ifunc)
      variants += fmt::format("{}{}", variants.empty() ? "" : ", ", other.symbol);
  }
  throw Error(EINVAL, fmt::format("cannot put a probe on {}", function.symbol),
              "it only chooses one of several implementations, when the program starts",
              variants.empty() ? "install the library's debug symbols, and name an implementation"
                               : "name one of " + variants);
}

void warn_of_shared_code(const FunctionProbe& probe) {
  Binary& binary = probe.code.binary();
  const std::vector<const symbols::Function*> others =
      symbols::functions_sharing_code(binary, probe.function);
  if (others.empty()) return;
  probe.warn(fmt::format("'{}' shares its code with {}{}; those calls are recorded under its name too",
                         probe.name, binary.name_of(*others[0]),
                         others.size() > 1 ? fmt::format(" and {} more", others.size() - 1) : ""));
}

void warn_of_inlined_copies(Binary& binary, std::string_view name, Output& output) {
  if (!can_search_debug_info(binary)) return;
  const std::vector<std::string> callers = symbols::inlined_into(binary, name);
  if (callers.empty()) return;
  output.warn(fmt::format("'{}' was also inlined into {}{}; those calls are not recorded", name, callers[0],
                          callers.size() > 1 ? fmt::format(" and {} more", callers.size() - 1) : ""));
}

std::set<std::string> find_inlined_matches(Binary& binary, const symbols::FunctionGlob& glob) {
  std::set<std::string> names;
  if (!can_search_debug_info(binary)) return names;
  std::map<std::string_view, bool> verdicts;
  const auto is_wanted = [&](std::string_view symbol) {
    const auto [verdict, is_new] = verdicts.try_emplace(symbol);
    if (is_new) verdict->second = glob.matches(symbol);
    return verdict->second;
  };
  for (const symbols::InlinedCopy& copy : binary.inlined_copies(is_wanted)) {
    // A function that is inlined into itself, or into its own part, is still seen when others call it.
    const symbols::Function* const caller = binary.function_at(copy.address);
    if (caller != nullptr && symbols::original_symbol(caller->symbol) != copy.function.symbol)
      names.insert(symbols::qualified_name(symbols::demangle(copy.function.symbol)));
  }
  return names;
}

}  // namespace weft::capture
