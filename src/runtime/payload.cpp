#include "runtime/payload.hpp"

#include "wire/marker.hpp"

namespace weft::runtime {

Payload::Payload(const wire::Site& site, const Argument* arguments, int error_number)
    : site_(site), arguments_(arguments), error_number_(error_number) {
  if (site.kind == wire::SiteKind::mark) {
    measure_marker();
    return;
  }
  for (unsigned field = 0; field < site.field_count; ++field) {
    const wire::FieldType type = site.types()[field];
    if (type.is_scalar()) {
      size_ += type.size();
    } else {
      extents_[field] = extent_of(type, arguments[field]);
      size_ += sizeof(uint32_t) + extents_[field].size;
    }
  }
}

/// Only the format says which addresses are text, and how much of that may be read: `%.*s` needs no NUL.
void Payload::measure_marker() {
  const unsigned count = site_.field_count;
  extents_[0] = extent_of(site_.types()[0], arguments_[0]);
  size_ = sizeof error_number_ + sizeof(uint32_t) + extents_[0].size;
  bool has_addresses = false;
  for (unsigned field = 1; field < count; ++field) {
    const bool is_address = site_.types()[field].is_address();
    extents_[field] = {};
    size_ += sizeof(uint64_t) + (is_address ? sizeof(uint32_t) : 0);
    has_addresses = has_addresses || is_address;
  }
  if (!has_addresses) return;

  wire::ConversionScanner scanner(extents_[0].data, extents_[0].size);
  for (wire::Conversion conversion{}; scanner.next(conversion);) {
    const unsigned field = conversion.argument;
    if (conversion.letter != 's' || conversion.is_long || field >= count ||
        !site_.types()[field].is_address())
      continue;
    int precision = conversion.precision;
    if (conversion.precision_argument != 0 && conversion.precision_argument < count) {
      precision = static_cast<int32_t>(arguments_[conversion.precision_argument].value);
    }
    Argument text = {arguments_[field].value,
                     site_.types()[field].is_scalar() ? UINT64_MAX : arguments_[field].size};
    if (precision >= 0 && static_cast<uint64_t>(precision) < text.size) text.size = precision;
    const Extent extent = extent_of({WEFT_DETAIL_SHAPE_TERMINATED_TEXT}, text);
    if (extent.size <= extents_[field].size) continue;
    size_ += extent.size - extents_[field].size;
    extents_[field] = extent;
  }
}

}  // namespace weft::runtime
