#include "present/events/json_fields.hpp"

#include "present/events/printer.hpp"
#include "present/events/stacks.hpp"

namespace weft::present {

const JsonFields::Layout& JsonFields::layout_of(const EventType& type) {
  if (type.index >= layouts_.size()) layouts_.resize(type.index + 1);
  std::optional<Layout>& layout = layouts_[type.index];
  if (layout) return *layout;
  layout = {Snippet(escaped(put_json_string, type.name))};
  for (const Field& field : type.fields) layout->field_keys.emplace_back(field.name);
  for (const Field& field : type.context) layout->context_keys.emplace_back(field.name);
  return *layout;
}

void JsonFields::put_fields(Output& output, const Event& event) {
  const Field* field = event.type().fields.data();
  JsonWriter json(output);
  json.begin_object();
  for (const JsonKey& key : layout_of(event.type()).field_keys) json.key(key).value(event.value(*field++));
  json.end_object();
}

void JsonFields::put_context(Output& output, const Event& event) {
  const EventType& type = event.type();
  const std::vector<JsonKey>& keys = layout_of(type).context_keys;
  JsonWriter json(output);
  json.begin_object();
  for (size_t index = 0; index < keys.size(); ++index) {
    const Field& field = type.context[index];
    const Value value = event.value(field);
    if (!value.has_value() || field.use == Field::Use::stack_flags) continue;
    json.key(keys[index]);
    if (value.kind() == Kind::array && has_role(field, type.roles.kernel_stack)) {
      write_stack(json, "callstack_kernel", symbolizer_.kernel_stack(event));
    } else if (value.kind() == Kind::array && has_role(field, type.roles.user_stack)) {
      write_stack(json, "callstack_user", symbolizer_.user_stack(event));
    } else {
      json.value(value);
    }
  }
  // A stack that is no context only repeats another field, so it adds nothing unless it has a name.
  if (type.roles.user_stack.type && type.find(type.roles.user_stack.name) == nullptr) {
    const Stack stack = symbolizer_.user_stack(event);
    if (!stack.frames.empty() && !stack.frames[0].symbol.empty())
      write_stack(json.key("callstack_user"), "callstack_user", stack);
  }
  json.end_object();
}

}  // namespace weft::present
