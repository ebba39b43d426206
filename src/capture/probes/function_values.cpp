#include "capture/probes/function_values.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/bytes.hpp"
#include "capture/probes/arguments.hpp"
#include "capture/probes/x86/callers.hpp"
#include "capture/probes/x86/conventions.hpp"
#include "capture/probes/x86/prologue.hpp"
#include "symbols/lookup.hpp"

namespace weft::capture {
namespace {

using symbols::Signature;

/// Whether the compiled function still returns its result. DWARF describes the result that the source
/// declares, even if the optimiser has removed it. That happens only if the optimiser knows all callers and
/// none of them uses the result.
bool keeps_result(const FunctionProbe& probe, Signature::Change change) {
  if (change == Signature::Change::none ||
      (change == Signature::Change::unreported && !probe.function.is_local))
    return true;
  const std::vector<DirectCall> calls = find_direct_calls(probe.code, probe.function.address);
  return std::ranges::any_of(calls, &DirectCall::uses_result);
}

/// Functions that were folded into one have one description between them, with the names and types of one.
bool has_own_description(const FunctionProbe& probe, symbols::DebugInfo& info) {
  const auto declaration = info.declaration_at(probe.function.address);
  return !declaration ||
         std::ranges::none_of(symbols::functions_sharing_code(probe.code.binary(), probe.function),
                              [&](const symbols::Function* other) {
                                return declaration->symbol == symbols::original_symbol(other->symbol);
                              });
}

/// 0 if it is not known.
uint64_t go_argument_bytes(const FunctionProbe& probe) {
  // Go's record of a function has this after its address and its name.
  constexpr size_t offset = 8;
  const symbols::GoTable* const table = probe.code.binary().go_table();
  const auto function = table != nullptr ? table->function_at(probe.function.address) : std::nullopt;
  return function && function->record.size() >= offset + 4 ? load<uint32_t>(&function->record[offset]) : 0;
}

}  // namespace

FunctionValues find_values(const FunctionProbe& probe) {
  const uint64_t address = probe.function.address;
  const CodeMap::Language language = probe.code.language_at(address);
  symbols::DebugInfo* const info = probe.code.binary().debug_info();
  std::optional<Signature> described = info != nullptr ? info->signature_at(address) : std::nullopt;
  for (const std::string& warning : probe.code.binary().take_warnings())
    probe.warn(fmt::format("{}: {}", probe.code.binary().path(), warning));
  const Signature::Change change = symbols::is_specialised(probe.function)
                                       ? Signature::Change::parameters_or_result
                                   : described ? described->change
                                               : Signature::Change::none;
  const bool is_changed = change == Signature::Change::parameters_or_result;
  if (described && !has_own_description(probe, *info)) described.reset();
  if (is_changed && (probe.signature || !described)) {
    probe.warn(fmt::format("the compiler has changed the parameters of {}, so {}",
                           probe.code.binary().name_of(probe.function),
                           described ? "--signature does not apply to it" : "its values are not recorded"));
    if (!described) return {};
  }

  const bool follows_dwarf = described && (is_changed || !probe.signature);
  Signature signature = follows_dwarf ? *described : probe.signature.value_or(unknown_signature());
  if (follows_dwarf) {
    trace_to_entry(probe.code, address, signature);
    if (language == CodeMap::Language::go) complete_go_arguments(signature, go_argument_bytes(probe));
  } else {
    place_arguments(signature.parameters, language);
  }
  place_results(signature.results, language);
  Values arguments = argument_values(std::move(signature.parameters));
  Values results = result_values(std::move(signature.results));
  if (follows_dwarf && !results.recorded.empty() && !keeps_result(probe, change)) {
    results.recorded.clear();
    arguments.missing.emplace_back("its result");
  }
  if (!arguments.missing.empty() && (follows_dwarf || probe.signature)) {
    probe.warn(fmt::format("'{}' is recorded without {}, for which the compiled code has no known place",
                           probe.name, fmt::join(arguments.missing, ", ")));
  }
  return {std::move(arguments.recorded), std::move(results.recorded)};
}

}  // namespace weft::capture
