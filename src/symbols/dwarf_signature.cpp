#include "symbols/dwarf_signature.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "symbols/dwarf_location.hpp"
#include "symbols/dwarf_type.hpp"

namespace weft::symbols::dwarf {
namespace {

/// The unit that has the function's declaration; after link-time optimisation its code is in another.
Dwarf_Die declaring_unit(Dwarf_Die function) {
  Dwarf_Attribute name;
  Dwarf_Die unit{};
  const bool has_name = dwarf_attr_integrate(&function, DW_AT_name, &name) != nullptr;
  dwarf_cu_die(has_name ? name.cu : function.cu, &unit, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
  return unit;
}

bool has_entry_views(Dwarf_Die function) {
  Dwarf_Die unit;
  if (dwarf_diecu(&function, &unit, nullptr, nullptr) == nullptr ||
      text(unit, DW_AT_producer).starts_with("GNU GIMPLE"))
    return false;
  bool has_any = false;
  walk(unit, [&](Dwarf_Die& entry) {
    has_any |= dwarf_hasattr(&entry, DW_AT_GNU_locviews) != 0;
    return !has_any;
  });
  return has_any;
}

bool describes_parameters(const Dwarf_Die& unit) {
  bool has_any = false;
  walk(unit, [&](Dwarf_Die& entry) {
    has_any |= dwarf_tag(&entry) == DW_TAG_formal_parameter;
    return !has_any;
  });
  return has_any;
}

Signature::Change change_of(const Dwarf_Die& function, const Dwarf_Die& unit) {
  if (number(function, DW_AT_calling_convention) == DW_CC_nocall)
    return Signature::Change::parameters_or_result;
  // LLVM has marked the functions that it changes since version 15, which Rust has used since 1.65.
  const std::string_view producer = text(unit, DW_AT_producer);
  const auto rust = number_after(producer, "rustc version 1.");
  const bool is_old = rust ? *rust < 65 : number_after(producer, "clang version ").value_or(15) < 15;
  return is_old ? Signature::Change::unreported : Signature::Change::none;
}

/// Go lists some results twice, and can list them out of order. The names that it makes up have their
/// numbers: "~r1".
void tidy_go_results(std::vector<Parameter>& results) {
  std::vector<Parameter> kept;
  for (Parameter& result : results) {
    if (std::ranges::find(kept, result.name, &Parameter::name) != kept.end()) continue;
    const bool is_made_up = result.name.size() > 2 && result.name[0] == '~';
    if (is_made_up && leading_number(std::string_view(result.name).substr(2)) != kept.size())
      return results.clear();
    kept.push_back(std::move(result));
  }
  results = std::move(kept);
}

}  // namespace

std::optional<Signature> read_signature(Dwarf_Die function, uint64_t address) {
  Dwarf_Die unit = declaring_unit(function);
  // The assembler describes every function as having no parameters.
  if (dwarf_srclang(&unit) == DW_LANG_Mips_Assembler) return std::nullopt;
  const bool is_go = dwarf_srclang(&unit) == DW_LANG_Go;
  const std::string_view producer = text(unit, DW_AT_producer);
  Signature signature = {
      .change = change_of(function, unit),
      .has_entry_views = has_entry_views(function),
      .is_from_llvm =
          producer.find("clang") != std::string_view::npos || producer.find("LLVM") != std::string_view::npos,
      .is_optimised = flag(function, DW_AT_call_all_calls) || flag(function, DW_AT_GNU_all_call_sites),
      .has_other_convention = number(function, DW_AT_calling_convention) >= DW_CC_lo_user};
  if (reference(function, DW_AT_type)) signature.results.push_back(describe(function));
  walk(function, [&](Dwarf_Die& entry) {
    if (dwarf_tag(&entry) != DW_TAG_formal_parameter)
      return dwarf_tag(&entry) == DW_TAG_GNU_formal_parameter_pack;
    Parameter parameter = describe(entry);
    if (is_go && flag(entry, DW_AT_variable_parameter)) {
      signature.results.push_back(std::move(parameter));
    } else if (!is_go || std::ranges::count(signature.parameters, parameter.name, &Parameter::name) == 0) {
      locate(parameter, entry, function, address);
      signature.parameters.push_back(std::move(parameter));
    }
    return false;
  });
  if (is_go) tidy_go_results(signature.results);
  const bool says_nothing =
      signature.parameters.empty() && signature.results.empty() && !flag(function, DW_AT_prototyped);
  if (says_nothing && !is_go && !describes_parameters(unit)) return std::nullopt;
  return signature;
}

}  // namespace weft::symbols::dwarf
