#include "symbols/dwarf_location.hpp"

#include <algorithm>
#include <bit>
#include <span>

namespace weft::symbols::dwarf {
namespace {

using Operations = std::span<const Dwarf_Op>;
using Place = Location::Kind;

/// Some of a value's bytes.
struct Piece {
  uint64_t offset;
  uint64_t size;
  Location location;
};

struct Expression {
  Dwarf_Attribute attribute;
  Operations operations;
  uint64_t since_address = 0;
};

/// The entries of a location list: the one for the function's first instruction, if there is one, and the
/// first few after it.
std::vector<Expression> first_expressions(Dwarf_Die entry, unsigned name, uint64_t address) {
  constexpr size_t max_count = 4;
  std::vector<Expression> found;
  Dwarf_Attribute attribute;
  if (dwarf_attr(&entry, name, &attribute) == nullptr) return found;
  // Go uses DWARF 3's block form, which libdw refuses in later versions. A short block has the same bytes as
  // an exprloc.
  if (attribute.form == DW_FORM_block1 && *attribute.valp < 0x80) attribute.form = DW_FORM_exprloc;
  Dwarf_Addr base = 0;
  Dwarf_Addr begin = 0;
  Dwarf_Addr end = 0;
  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  for (ptrdiff_t next = 0;
       found.size() < max_count &&
       (next = dwarf_getlocations(&attribute, next, &base, &begin, &end, &operations, &count)) > 0;) {
    const bool is_everywhere = begin == 0 && end == UINT64_MAX;
    // gcc gives an empty range to an argument that is changed before any instruction has run.
    const bool is_at_start = begin == address || (begin < address && address < end);
    if (is_at_start ? found.empty() : begin > address)
      found.push_back({attribute, {operations, count}, is_everywhere ? 0 : std::max(begin, address)});
  }
  return found;
}

std::optional<uint8_t> register_in(const Dwarf_Op& operation, uint8_t first_atom) {
  const int number = operation.atom - first_atom;
  return number >= 0 && number < 32 ? std::optional(static_cast<uint8_t>(number)) : std::nullopt;
}

std::optional<uint64_t> constant_in(const Dwarf_Op& operation) {
  if (operation.atom >= DW_OP_lit0 && operation.atom <= DW_OP_lit31) return operation.atom - DW_OP_lit0;
  if (operation.atom >= DW_OP_const1u && operation.atom <= DW_OP_consts) return operation.number;
  return std::nullopt;
}

class ExpressionReader {
 public:
  ExpressionReader(Expression expression, std::optional<uint8_t> frame_base, uint64_t address)
      : expression_(expression), frame_base_(frame_base), address_(address) {}

  std::vector<Piece> pieces(uint64_t size) {
    std::vector<Piece> pieces;
    uint64_t offset = 0;
    for (Operations rest = expression_.operations; !rest.empty();) {
      const auto last = std::ranges::find_if(
          rest, [](const Dwarf_Op& one) { return one.atom == DW_OP_piece || one.atom == DW_OP_bit_piece; });
      const bool is_piece = last != rest.end();
      if (is_piece && last->atom == DW_OP_bit_piece) break;
      const uint64_t piece_size = is_piece ? last->number : size;
      pieces.push_back({offset, piece_size, read({rest.begin(), last}, piece_size)});
      offset += piece_size;
      rest = {is_piece ? last + 1 : last, rest.end()};
    }
    return pieces;
  }

 private:
  Location read(Operations operations, uint64_t size) {
    if (operations.empty()) return {};
    const Dwarf_Op& first = operations[0];
    const uint64_t since = expression_.since_address;
    const auto offset = static_cast<int64_t>(first.number);
    if (operations.size() > 1) {
      if (operations.back().atom != DW_OP_stack_value) return {};
      Location value = read_value(first);
      const auto skipped = bytes_skipped(operations.subspan(1, operations.size() - 2), size);
      if (!skipped || (*skipped != 0 && value.kind != Place::in_register)) return {};
      value.number += static_cast<int64_t>(*skipped);
      return value;
    }
    if (const auto number = register_in(first, DW_OP_reg0)) return {Place::in_register, *number, 0, since};
    if (const auto number = register_in(first, DW_OP_breg0))
      return {Place::in_memory, *number, offset, since};
    if (first.atom == DW_OP_call_frame_cfa) return {Place::in_memory, Location::frame_address, 0, since};
    if (first.atom != DW_OP_fbreg || !frame_base_) return {};
    // A register is the frame's base only after the prologue.
    const bool awaits_prologue = *frame_base_ != Location::frame_address && since == address_;
    return {Place::in_memory, *frame_base_, offset, awaits_prologue ? 0 : since};
  }

  /// Where `size` bytes start in a value, if the operations do no more than pick those out.
  std::optional<uint64_t> bytes_skipped(Operations operations, uint64_t size) {
    uint64_t skipped = 0;
    uint64_t kept = sizeof(uint64_t);
    for (size_t index = 0; index < operations.size(); ++index) {
      if (Dwarf_Die type; operations[index].atom == DW_OP_convert &&
                          dwarf_getlocation_die(&expression_.attribute, &operations[index], &type) == 0) {
        // A boolean's type there has one bit.
        kept = std::min(kept, std::max<uint64_t>(number(type, DW_AT_byte_size), 1));
        continue;
      }
      const auto operand = constant_in(operations[index]);
      if (!operand || ++index == operations.size()) return std::nullopt;
      if (operations[index].atom == DW_OP_and) {
        kept = std::min<uint64_t>(kept, *operand == 1 ? 1 : std::countr_one(*operand) / 8);
      } else if (operations[index].atom == DW_OP_shr && *operand % 8 == 0 && *operand / 8 < kept) {
        skipped += *operand / 8;
        kept -= *operand / 8;
      } else {
        return std::nullopt;
      }
    }
    return kept >= size ? std::optional(skipped) : std::nullopt;
  }

  Location read_value(const Dwarf_Op& operation) {
    const uint64_t since = expression_.since_address;
    if (const auto number = register_in(operation, DW_OP_breg0); number && operation.number == 0)
      return {Place::in_register, *number, 0, since};
    // A constant that becomes valid only after the first instruction is the result of an assignment.
    if (since != 0 && since != address_) return {};
    if (const auto value = constant_in(operation)) return {Place::constant, 0, static_cast<int64_t>(*value)};
    if (operation.atom == DW_OP_addr) return {Place::address, 0, static_cast<int64_t>(operation.number)};
    Dwarf_Attribute inner;
    if (dwarf_getlocation_attr(&expression_.attribute, &operation, &inner) != 0) return {};
    if (operation.atom == DW_OP_addrx || operation.atom == DW_OP_GNU_addr_index) {
      Dwarf_Addr value = 0;
      return dwarf_formaddr(&inner, &value) == 0 ? Location{Place::address, 0, static_cast<int64_t>(value)}
                                                 : Location{};
    }
    Dwarf_Op* operations = nullptr;
    size_t count = 0;
    if ((operation.atom != DW_OP_entry_value && operation.atom != DW_OP_GNU_entry_value) ||
        dwarf_getlocation(&inner, &operations, &count) != 0 || count != 1)
      return {};
    const auto number = register_in(*operations, DW_OP_reg0);
    return number ? Location{Place::in_register, *number, 0, address_} : Location{};
  }

  Expression expression_;
  std::optional<uint8_t> frame_base_;
  uint64_t address_;
};

std::optional<uint8_t> frame_base_of(const Dwarf_Die& function, uint64_t address) {
  const std::vector<Expression> bases = first_expressions(function, DW_AT_frame_base, address);
  if (bases.empty() || bases[0].operations.size() != 1) return std::nullopt;
  const Dwarf_Op& operation = bases[0].operations[0];
  // DWARF 2 has no name for the frame address, so gcc lists how to compute it at each instruction.
  if (bases[0].since_address != 0)
    return operation.atom == DW_OP_breg7 && operation.number == 8 ? std::optional(Location::frame_address)
                                                                  : std::nullopt;
  return operation.atom == DW_OP_call_frame_cfa ? Location::frame_address
                                                : register_in(operation, DW_OP_reg0);
}

std::vector<Piece> constant_pieces(Dwarf_Die entry, uint64_t size) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  if (size > 8 || dwarf_formudata(dwarf_attr_integrate(&entry, DW_AT_const_value, &attribute), &value) != 0)
    return {};
  return {{0, size, {Place::constant, 0, static_cast<int64_t>(value)}}};
}

Location location_in(const Piece& piece, uint64_t offset, uint64_t size) {
  if (offset < piece.offset || offset + size > piece.offset + piece.size) return {};
  Location location = piece.location;
  const auto skipped = static_cast<int64_t>(offset - piece.offset);
  const int64_t start = skipped + (location.kind == Place::in_register ? location.number : 0);
  if (location.kind != Place::in_memory && start + size > 8) return {};
  if (location.kind == Place::address && skipped != 0) return {};
  location.number =
      location.kind == Place::constant ? location.number >> skipped * 8 : location.number + skipped;
  return location;
}

struct Scalar {
  Parameter* parameter;
  uint64_t offset;
};

void add_scalars(Parameter& parameter, uint64_t offset, std::vector<Scalar>& scalars) {
  if (!parameter.has_members()) scalars.push_back({&parameter, offset});
  for (Parameter& member : parameter.members) add_scalars(member, offset + member.offset, scalars);
}

/// Gives each scalar that has no location yet the one that `pieces` have for it.
void fill_in(const std::vector<Scalar>& scalars, const std::vector<Piece>& pieces) {
  for (const auto [scalar, offset] : scalars) {
    for (const Piece& piece : pieces) {
      if (scalar->location.kind == Place::none) scalar->location = location_in(piece, offset, scalar->size);
    }
  }
}

}  // namespace

void locate(Parameter& parameter, Dwarf_Die entry, Dwarf_Die function, uint64_t address) {
  std::vector<Scalar> scalars;
  add_scalars(parameter, 0, scalars);
  fill_in(scalars, constant_pieces(entry, parameter.size));
  Dwarf_Die unit;
  const bool is_go =
      dwarf_diecu(&entry, &unit, nullptr, nullptr) != nullptr && dwarf_srclang(&unit) == DW_LANG_Go;
  const std::optional<uint8_t> frame_base = frame_base_of(function, address);
  for (const Expression& expression : first_expressions(entry, DW_AT_location, address)) {
    std::vector<Piece> pieces = ExpressionReader(expression, frame_base, address).pieces(parameter.size);
    if (is_go && expression.since_address != 0) {
      // Go's location lists have a piece for each member, and none for padding. Some silently leave out an
      // unused member.
      const auto size_of = [](const Scalar& scalar) -> uint64_t { return scalar.parameter->size; };
      const bool lacks_padding =
          !pieces.empty() && pieces.back().offset + pieces.back().size != parameter.size;
      if (expression.since_address != address || pieces.size() < scalars.size()) return;
      if (lacks_padding && !std::ranges::equal(pieces, scalars, {}, &Piece::size, size_of)) return;
      for (size_t index = 0; lacks_padding && index < pieces.size(); ++index)
        pieces[index].offset = scalars[index].offset;
    }
    fill_in(scalars, pieces);
  }
}

}  // namespace weft::symbols::dwarf
