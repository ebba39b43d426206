#include "convert/perfetto/annotations.hpp"

#include "convert/sources.hpp"

namespace weft::convert::perfetto {
namespace {

[[gnu::always_inline]] inline uint32_t integer_field(const Value& value) {
  if (value.kind() == Kind::boolean) return DebugAnnotation::bool_value;
  if (value.kind() == Kind::signed_integer) return DebugAnnotation::int_value;
  const bool is_address = value.type() != nullptr && value.type()->base == 16 && value.type()->bits >= 32;
  return is_address ? DebugAnnotation::pointer_value : DebugAnnotation::uint_value;
}

void add_value(Message& annotation, const Value& value) {
  if (value.is_integer()) return annotation.add_number(integer_field(value), value.bits());
  if (value.kind() == Kind::real)
    return annotation.add_double(DebugAnnotation::double_value, value.as<double>());
  if (value.kind() == Kind::string) return annotation.add_text(DebugAnnotation::string_value, value.text());
  if (value.kind() == Kind::variant) return add_value(annotation, value.selected());
  const bool is_array = value.kind() == Kind::array;
  for (size_t index = 0; index < value.size(); ++index) {
    const Value part = value[index];
    if (is_array && part.is_integer()) {
      annotation.add_numbers(DebugAnnotation::array_values, {{integer_field(part), part.bits()}});
      continue;
    }
    Message entry(annotation, is_array ? DebugAnnotation::array_values : DebugAnnotation::dict_entries);
    if (!is_array) entry.add_text(DebugAnnotation::name, value.type()->members[index].name);
    add_value(entry, part);
  }
}

void add_other(Message& event, uint64_t name, Value value) {
  Message annotation(event, TrackEvent::debug_annotations);
  annotation.add_number(DebugAnnotation::name_iid, name);
  add_value(annotation, value);
}

}  // namespace

Annotations::Annotations(Sequence& sequence, const EventType& type) {
  const auto intern = [&](std::string_view name) {
    return sequence.intern(InternedData::debug_annotation_names, name);
  };
  for (const Field& field : type.fields) steps_.push_back({&field, intern(field.name), false});
  for (const Field& field : type.context) {
    // The token only pairs a span's events, which the slice does already.
    if (is_stack(type, field) || field.use == Field::Use::span_token) continue;
    steps_.push_back({&field, intern(type.find(field.name) == &field ? field.name : "context_" + field.name),
                      holds_flags(field)});
  }
  cpu_name_ = intern("common_cpu");
  instance_name_ = intern("common_instance");
  if (model::meaning_of(type).needs_message) message_name_ = intern("message");
}

void Annotations::add(const Event& event, Message& to) const {
  for (const Step& step : steps_) {
    const Value value = event.value(*step.field);
    if (!value.has_value() || (step.skips_zero && value.bits() == 0)) continue;
    value.is_integer() ? add_annotation(to, step.name, value.bits(), integer_field(value))
                       : add_other(to, step.name, value);
  }
  if (event.cpu()) add_annotation(to, cpu_name_, *event.cpu());
  if (!event.instance().empty()) add_other(to, instance_name_, Value::string(event.instance()));
  if (message_name_ == 0) return;
  message_.clear();
  event.append_message(message_);
  add_other(to, message_name_, Value::string(message_));
}

}  // namespace weft::convert::perfetto
