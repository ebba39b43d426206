#include "capture/event_shape.hpp"

#include <algorithm>

namespace weft::capture {
namespace {

EventShape::Place place_named(std::string_view name, const auto& places) {
  const auto found = std::ranges::find_if(places, [&](const auto& entry) { return entry.first == name; });
  return found != places.end() ? found->second : EventShape::Place();
}

}  // namespace

EventShape::EventShape(const ctf_writer::EventLayout& layout) {
  add(layout.context, contexts_);
  add(layout.fields, fields_);
}

void EventShape::add(const std::vector<ctf_writer::FieldLayout>& fields, Places& places) {
  using ctf_writer::Shape;
  for (const ctf_writer::FieldLayout& field : fields) {
    if (field.shape == Shape::scalar) {
      places.emplace_back(field.name, Place{static_cast<uint32_t>(ends_.size()), last_bytes_, field.size,
                                            field.number == ctf_writer::Number::signed_integer});
      last_bytes_ += field.size;
    } else if (field.shape == Shape::array) {
      last_bytes_ += field.size * field.count;
    } else {
      if (field.shape == Shape::string && &places == &fields_)
        texts_.emplace_back(field.name, Place{static_cast<uint32_t>(ends_.size()), last_bytes_, 1});
      ends_.push_back({last_bytes_, field.shape == Shape::string ? 0U : field.size});
      last_bytes_ = 0;
    }
  }
}

uint64_t EventShape::read_narrow(Place place, const std::byte* at) {
  if (place.size == sizeof(uint32_t))
    return place.is_signed ? int64_t{load<int32_t>(at)} : load<uint32_t>(at);
  if (place.size == sizeof(uint16_t))
    return place.is_signed ? int64_t{load<int16_t>(at)} : load<uint16_t>(at);
  return place.is_signed ? int64_t{load<int8_t>(at)} : load<uint8_t>(at);
}

EventShape::Place EventShape::context(std::string_view name) const { return place_named(name, contexts_); }
EventShape::Place EventShape::field(std::string_view name) const { return place_named(name, fields_); }
EventShape::Place EventShape::text_field(std::string_view name) const { return place_named(name, texts_); }

}  // namespace weft::capture
