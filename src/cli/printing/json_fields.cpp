#include "cli/printing/json_fields.hpp"

#include "cli/printing/escapes.hpp"
#include "cli/printing/printer.hpp"
#include "cli/printing/values.hpp"

namespace weft::cli {
namespace {

void put_frames(Output& output, const Event& event, const Value& stack, bool is_kernel) {
  output.put('[');
  for (size_t index = 0; index < stack.size(); ++index) {
    const uint64_t address = stack[index].bits();
    output.put(index == 0 ? "{\"ip\":\"" : ",{\"ip\":\"");
    output.put_hexadecimal(address);
    output.put("\",\"symbol\":");
    const std::string_view symbol = is_kernel ? event.kernel_symbol(address) : "";
    symbol.empty() ? output.put("null") : put_json_string(output, symbol);
    output.put(is_kernel ? ",\"module\":\"[kernel]\"}" : ",\"module\":null}");
  }
  output.put(']');
}

}  // namespace

const JsonFields::Layout& JsonFields::layout_of(const EventType& type) {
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
    if (!value.has_value()) continue;
    if (output.size() != start) output.put(',');
    output.put(keys[index]);
    if (value.kind() == Kind::array &&
        (plays(field, type.roles.kernel_stack) || plays(field, type.roles.user_stack))) {
      put_frames(output, event, value, plays(field, type.roles.kernel_stack));
    } else {
      put_json_value(output, value);
    }
  }
  output.put('}');
}

}  // namespace weft::cli
