#include "convert/perfetto/annotations.hpp"

#include "convert/sources.hpp"

namespace weft::convert::perfetto {
namespace {

void add_compound(Message& annotation, const Value& value);

[[gnu::always_inline]] inline void add_value(Message& annotation, const Value& value) {
  switch (value.kind()) {
    case Kind::none:
      return;
    case Kind::boolean:
      return annotation.add_uint64(DebugAnnotation::bool_value, value.bits());
    case Kind::unsigned_integer: {
      const bool is_address = value.type() != nullptr && value.type()->base == 16 && value.type()->bits >= 32;
      return annotation.add_uint64(is_address ? DebugAnnotation::pointer_value : DebugAnnotation::uint_value,
                                   value.bits());
    }
    case Kind::signed_integer:
      return annotation.add_uint64(DebugAnnotation::int_value, value.bits());
    case Kind::real:
      return annotation.add_double(DebugAnnotation::double_value, value.as<double>());
    case Kind::string:
      return annotation.add_text(DebugAnnotation::string_value, value.text());
    default:
      return add_compound(annotation, value);
  }
}

[[gnu::noinline]] void add_compound(Message& annotation, const Value& value) {
  if (value.kind() == Kind::variant) return add_value(annotation, value.selected());
  const bool is_array = value.kind() == Kind::array;
  for (size_t index = 0; index < value.size(); ++index) {
    Message part(annotation, is_array ? DebugAnnotation::array_values : DebugAnnotation::dict_entries);
    if (!is_array) part.add_text(DebugAnnotation::name, value.type()->members[index].name);
    add_value(part, value[index]);
  }
}

}  // namespace

[[gnu::flatten]] void add_annotation(Message& event, uint64_t name, const Value& value) {
  Message annotation(event, TrackEvent::debug_annotations);
  annotation.add_uint64(DebugAnnotation::name_iid, name);
  add_value(annotation, value);
}

Annotations::Annotations(Sequence& sequence, const EventType& type) {
  const auto intern = [&](std::string_view name) {
    return sequence.intern(InternedData::debug_annotation_names, name);
  };
  for (const Field& field : type.fields) steps_.push_back({&field, intern(field.name), false});
  for (const Field& field : type.context) {
    if (is_stack(type, field)) continue;
    const bool is_flags = field.name.starts_with("common_") || field.name.starts_with("callstack_");
    steps_.push_back(
        {&field, intern(type.find(field.name) == &field ? field.name : "context_" + field.name), is_flags});
  }
  cpu_name_ = intern("common_cpu");
  instance_name_ = intern("common_instance");
  // ftrace's own events have addresses and packed arguments for fields.
  if (type.printer && type.name.starts_with("ftrace:")) message_name_ = intern("message");
}

void Annotations::add(const Event& event, Message& to) const {
  for (const Step& step : steps_) {
    const Value value = event.value(*step.field);
    if (value.has_value() && !(step.skips_zero && value.bits() == 0)) add_annotation(to, step.name, value);
  }
  if (event.cpu()) add_annotation(to, cpu_name_, *event.cpu());
  if (!event.instance().empty()) add_annotation(to, instance_name_, Value::string(event.instance()));
  if (message_name_ == 0) return;
  message_.clear();
  event.append_message(message_);
  add_annotation(to, message_name_, Value::string(message_));
}

}  // namespace weft::convert::perfetto
