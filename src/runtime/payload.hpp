#pragma once

// An event's fields, measured once and then written for each listener.

#include <cstring>

#include "runtime/fast_bytes.hpp"
#include "runtime/system.hpp"
#include "wire/ring.hpp"

namespace weft::runtime {

using Argument = weft_detail_argument;

struct Extent {
  const char* data;
  size_t size;
};

constexpr size_t too_large = wire::max_payload_bytes + 1;

/// The bytes of a string, blob or array. A size of `too_large` means at least that many.
inline Extent extent_of(wire::FieldType type, const Argument& argument) {
  const auto* const data = reinterpret_cast<const char*>(static_cast<uintptr_t>(argument.value));
  const size_t bound = argument.size < too_large ? static_cast<size_t>(argument.size) : too_large;
  if (type.shape() != WEFT_DETAIL_SHAPE_TERMINATED_TEXT) return {data, data != nullptr ? bound : 0};
  return data != nullptr ? Extent{data, text_length(data, bound)} : Extent{"(null)", 6};
}

class Payload {
 public:
  Payload(const wire::Site& site, const Argument* arguments, int error_number);

  const wire::Site& site() const { return site_; }
  const Argument& argument(unsigned field) const { return arguments_[field]; }
  /// Only for a field that is not a scalar, or an argument of a marker that is an address.
  const Extent& extent(unsigned field) const { return extents_[field]; }
  int error_number() const { return error_number_; }

  /// How many bytes write() produces.
  size_t size() const { return size_; }

  /// Encodes the fields as wire/ring.hpp lays them out, through `out.add(bytes, count)`.
  template <class Out>
  void write(Out& out) const {
    const bool is_marker = site_.kind == wire::SiteKind::mark;
    if (is_marker) out.add(&error_number_, sizeof error_number_);
    for (unsigned field = 0; field < site_.field_count; ++field) {
      const wire::FieldType type = site_.types()[field];
      if (is_marker && field > 0) {
        out.add(&arguments_[field].value, sizeof(uint64_t));
        if (!type.is_address()) continue;
      } else if (type.is_scalar()) {
        out.add(&arguments_[field].value, type.size());
        continue;
      }
      const auto size = static_cast<uint32_t>(extents_[field].size);
      out.add(&size, sizeof size);
      out.add(extents_[field].data, size);
    }
  }

 private:
  void measure_marker();

  const wire::Site& site_;
  const Argument* arguments_;
  int error_number_;
  size_t size_ = 0;
  Extent extents_[wire::max_fields];
};

}  // namespace weft::runtime
