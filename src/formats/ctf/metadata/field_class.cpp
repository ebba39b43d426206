#include "formats/ctf/metadata/field_class.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "base/error.hpp"
#include "formats/ctf/limits.hpp"

namespace weft::ctf {
namespace {

/// A number that is too wide for a Value is read as an array of its bytes.
FieldClass as_bytes(const FieldClass& number) {
  return {.form = FieldClass::array,
          .alignment_bits = number.alignment_bits,
          .length = number.bits / 8,
          .members = {{{}, finish({.bits = 8, .order = number.order, .base = 16})}}};
}

}  // namespace

void refuse(std::string reason) { throw Error(EBADMSG, std::move(reason)); }

ClassPointer finish(FieldClass field_class) {
  const uint64_t bits = field_class.bits;
  if (bits > 64 && bits % 8 == 0 && field_class.roles == 0) return finish(as_bytes(field_class));
  if (!std::has_single_bit(field_class.alignment_bits) || field_class.alignment_bits > max_alignment_bits) {
    refuse(fmt::format("an alignment of {} bits is not a power of two up to {}", field_class.alignment_bits,
                       max_alignment_bits));
  }
  if (field_class.form == FieldClass::real && bits != 16 && bits != 32 && bits != 64) {
    refuse(fmt::format(
        "a real number has {} bits; weft reads those of 16, 32 and 64, and wider ones of whole bytes", bits));
  }
  if (field_class.form <= FieldClass::boolean && (bits == 0 || bits > 64)) {
    refuse(fmt::format("an integer has {} bits; weft reads those of 1 to 64, and wider ones of whole bytes",
                       bits));
  }
  if (field_class.form == FieldClass::variant && field_class.members.empty())
    refuse("a variant has no options");

  field_class.whole_bytes = bits % 8 == 0;
  size_t name_bytes = field_class.clock.size();
  for (const Label& label : field_class.labels) name_bytes += label.name.size();
  for (const MemberClass& member : field_class.members) {
    name_bytes += member.name.size();
    field_class.depth = std::max(field_class.depth, member.field_class->depth + 1);
    field_class.whole_bytes = field_class.whole_bytes && member.field_class->whole_bytes;
    if (field_class.form == FieldClass::structure || field_class.form == FieldClass::array) {
      field_class.alignment_bits = std::max(field_class.alignment_bits, member.field_class->alignment_bits);
    }
  }
  constexpr size_t name_bytes_per_field = 256;
  field_class.weight = 1 + field_class.labels.size() + name_bytes / name_bytes_per_field;
  if (field_class.depth > max_nesting) refuse(fmt::format("types are nested more than {} deep", max_nesting));
  return std::make_shared<const FieldClass>(std::move(field_class));
}

}  // namespace weft::ctf
