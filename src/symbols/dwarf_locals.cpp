#include "symbols/dwarf_locals.hpp"

#include <cstdlib>

namespace weft::symbols {
namespace dwarf {
namespace {

/// Empty unless the attribute is a single operation at that address.
std::optional<Dwarf_Op> only_operation(Dwarf_Die entry, unsigned name, uint64_t address) {
  Dwarf_Attribute attribute;
  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  if (dwarf_getlocation_addr(dwarf_attr(&entry, name, &attribute), address, &operations, &count, 1) != 1 ||
      count != 1)
    return std::nullopt;
  return *operations;
}

std::optional<FrameRule> cfa_rule(Dwarf_CFI* table, uint64_t address) {
  Dwarf_Frame* row = nullptr;
  if (table == nullptr || dwarf_cfi_addrframe(table, address, &row) != 0) return std::nullopt;
  const std::unique_ptr<Dwarf_Frame, void (*)(void*)> owner(row, std::free);
  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  const bool is_plain =
      dwarf_frame_cfa(row, &operations, &count) == 0 && count == 1 && operations->atom == DW_OP_bregx;
  return is_plain ? std::optional(FrameRule{static_cast<unsigned>(operations->number), operations->number2})
                  : std::nullopt;
}

Location in_frame(uint64_t offset) {
  return {Location::Kind::in_memory, Location::frame_address, static_cast<int64_t>(offset)};
}

}  // namespace

std::vector<Local> find_locals(Dwarf_Die function, uint64_t address, Dwarf* dwarf, const ElfFile& code_file) {
  std::optional<FrameRule> cfa = frame_rule_at(code_file, address);
  if (!cfa) cfa = cfa_rule(dwarf_getcfi(dwarf), address);
  const auto from_register = [&](uint64_t base, uint64_t offset) {
    return cfa && cfa->base == base ? in_frame(offset - cfa->offset) : Location();
  };
  const std::optional<Dwarf_Op> frame_base = only_operation(function, DW_AT_frame_base, address);

  const auto locate_local = [&](const Dwarf_Die& entry) -> Location {
    if (const std::optional<uint64_t> fixed = fixed_address_of(entry))
      return {.kind = Location::Kind::address, .number = static_cast<int64_t>(*fixed)};
    const std::optional<Dwarf_Op> step = only_operation(entry, DW_AT_location, address);
    if (!step) return {};
    if (step->atom >= DW_OP_reg0 && step->atom <= DW_OP_reg31)
      return {Location::Kind::in_register, static_cast<uint8_t>(step->atom - DW_OP_reg0)};
    if (step->atom >= DW_OP_breg0 && step->atom <= DW_OP_breg31)
      return from_register(step->atom - DW_OP_breg0, step->number);
    if (step->atom != DW_OP_fbreg || !frame_base) return {};
    return frame_base->atom == DW_OP_call_frame_cfa
               ? in_frame(step->number)
               : from_register(frame_base->atom - DW_OP_reg0, step->number);
  };

  std::vector<Local> locals;
  walk(function, [&](Dwarf_Die& entry) {
    const int tag = dwarf_tag(&entry);
    if ((tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) && !text(entry, DW_AT_name).empty() &&
        !flag(entry, DW_AT_external))
      locals.push_back({text(entry, DW_AT_name), DataType(entry), locate_local(entry)});
    return (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine) &&
           dwarf_haspc(&entry, address) == 1;
  });
  return locals;
}

}  // namespace dwarf

std::optional<FrameRule> frame_rule_at(const ElfFile& file, uint64_t address) {
  const std::unique_ptr<Dwarf_CFI, int (*)(Dwarf_CFI*)> eh_frame(dwarf_getcfi_elf(file.handle()),
                                                                 dwarf_cfi_end);
  return dwarf::cfa_rule(eh_frame.get(), address);
}

}  // namespace weft::symbols
