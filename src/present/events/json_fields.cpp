#include "present/events/json_fields.hpp"

#include "present/events/printer.hpp"
#include "present/events/stacks.hpp"
#include "present/text/escapes.hpp"
#include "present/text/values.hpp"

namespace weft::present {

const JsonFields::Layout& JsonFields::layout_of(const EventType& type) {
  if (type.index >= layouts_.size()) layouts_.resize(type.index + 1);
  std::optional<Layout>& layout = layouts_[type.index];
  if (layout) return *layout;
  layout = {Snippet(escaped(put_json_string, type.name))};
  for (const Field& field : type.fields) {
    layout->field_keys.emplace_back((layout->field_keys.empty() ? "" : ",") +
                                    escaped(put_json_string, field.name) + ':');
  }
  for (const Field& field : type.context)
    layout->context_keys.emplace_back(escaped(put_json_string, field.name) + ':');
  return *layout;
}

void JsonFields::put_fields(Output& output, const Event& event) {
  const std::vector<Snippet>& keys = layout_of(event.type()).field_keys;
  output.put('{');
  for (size_t index = 0; index < keys.size(); ++index) {
    output.put(keys[index]);
    put_json_value(output, event.value(event.type().fields[index]));
  }
  output.put('}');
}

void JsonFields::put_context(Output& output, const Event& event) {
  const EventType& type = event.type();
  const std::vector<Snippet>& keys = layout_of(type).context_keys;
  output.put('{');
  const size_t start = output.size();
  for (size_t index = 0; index < keys.size(); ++index) {
    const Field& field = type.context[index];
    const Value value = event.value(field);
    if (!value.has_value() || is_stack_flags(field)) continue;
    if (output.size() != start) output.put(',');
    output.put(keys[index]);
    if (value.kind() == Kind::array && plays(field, type.roles.kernel_stack)) {
      put_json_stack(output, "callstack_kernel", symbolizer_.kernel_stack(event));
    } else if (value.kind() == Kind::array && plays(field, type.roles.user_stack)) {
      put_json_stack(output, "callstack_user", symbolizer_.user_stack(event));
    } else {
      put_json_value(output, value);
    }
  }
  output.put('}');
}

}  // namespace weft::present
