#include "convert/ctf/field_encoder.hpp"

#include "formats/ctf_writer/layout.hpp"
#include "model/encoding.hpp"

namespace weft::convert {
namespace {

bool is_stored_as_encoded(const Field& field) {
  const Type& type = *field.type;
  if (type.is_optional) return false;
  if (field.place.how == detail::Place::plain_integer) return true;
  return field.place.how == detail::Place::fixed && type.kind == Kind::array && type.length &&
         model::is_encoded_as_stored(*type.element) &&
         field.place.size == *type.length * model::encoded_bytes(*type.element);
}

}  // namespace

void FieldEncoder::add(const Field& field, const TypePointer& stored) {
  const detail::Place& place = field.place;
  if (stored != field.type || !is_stored_as_encoded(field) ||
      copied_bytes_ + place.size > ctf_writer::max_event_bytes) {
    is_all_copies_ = false;
    return steps_.push_back({.field = &field, .stored = stored});
  }
  least_record_bytes_ = std::max(least_record_bytes_, size_t{place.offset} + place.size);
  copied_bytes_ += place.size;
  if (steps_.empty() || steps_.back().field != nullptr ||
      steps_.back().offset + steps_.back().size != place.offset)
    steps_.push_back({.offset = place.offset});
  steps_.back().size += place.size;
}

bool FieldEncoder::encode(const Event& event, ByteBuffer& bytes) const {
  bytes.clear();
  if (event.record().size < least_record_bytes_) return false;
  for (const Step& step : steps_) {
    if (step.field == nullptr) {
      bytes.append(event.record().data + step.offset, step.size);
    } else if (!model::encode(event.value(*step.field), *step.stored, bytes)) {
      return false;
    }
  }
  return true;
}

}  // namespace weft::convert
