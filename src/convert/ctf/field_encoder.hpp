#pragma once

#include <weft/event.hpp>

#include "base/byte_buffer.hpp"

namespace weft::convert {

/// Encodes the fields of one class of event as model::encode would. Fields that the record already holds in
/// that form are copied, adjacent ones in one go.
class FieldEncoder {
 public:
  /// Adds the next field. `stored` is its type in the output.
  void add(const Field& field, const TypePointer& stored);

  /// The size that copy() will write, or 0 if the event needs encode().
  size_t copied_bytes(const Event& event) const {
    return is_all_copies_ && event.record().size >= least_record_bytes_ ? copied_bytes_ : 0;
  }
  void copy(const Event& event, std::byte* to) const {
    const std::byte* const from = event.record().data;
    for (const Step& step : steps_) to = std::copy_n(from + step.offset, step.size, to);
  }

  /// Replaces `bytes`. False if a value is absent, or is shorter than its type says.
  bool encode(const Event& event, ByteBuffer& bytes) const;

 private:
  struct Step {
    uint32_t offset = 0;
    uint32_t size = 0;
    const Field* field = nullptr;  ///< Null for a copy.
    TypePointer stored;
  };

  std::vector<Step> steps_;
  size_t least_record_bytes_ = 0;
  size_t copied_bytes_ = 0;
  bool is_all_copies_ = true;
};

}  // namespace weft::convert
