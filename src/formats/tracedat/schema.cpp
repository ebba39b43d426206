#include "formats/tracedat/schema.hpp"

#include <map>

#include "formats/ftrace/printer.hpp"
#include "formats/ftrace/type_maker.hpp"
#include "formats/tracedat/noted_events.hpp"
#include "model/types.hpp"

namespace weft::tracedat {
namespace {

using ftrace::FieldKind;
using ftrace::TypeMaker;
using model::Place;

EventType type_of(const ftrace::EventFormat& format, const Schema& schema, TypeMaker& types) {
  EventType type{.name = format.full_name()};
  type.fields.reserve(format.fields.size());
  for (const ftrace::Field& field : format.fields) type.fields.push_back(types.field_of(field));
  for (const ftrace::Field& field : format.common_fields) {
    if (field.name == "common_pid") {
      type.roles.tid = types.field_of(field);
    } else if (field.name != "common_type") {
      type.context.push_back(types.field_of(field));
    }
  }
  type.roles.kernel_stack = {"callstack_kernel", schema.stack_type, {Place::decoded, kernel_stack_slot}};
  type.roles.user_stack = {"callstack_user", schema.stack_type, {Place::decoded, user_stack_slot}};
  type.context.push_back(type.roles.kernel_stack);
  type.context.push_back(type.roles.user_stack);
  return type;
}

ftrace::EventFormat unknown_format(const Schema& schema) {
  ftrace::EventFormat format{.system = "ftrace", .name = "unknown"};
  if (schema.thread != nullptr) format.common_fields.push_back(*schema.thread);
  format.fields = {{.name = "id", .size = 2, .element_bytes = 2},
                   {.name = "record", .kind = FieldKind::bytes, .storage = ftrace::Storage::tail}};
  return format;
}

const ftrace::Field* find_of_kind(const ftrace::EventFormat& format, const char* name, FieldKind kind) {
  const ftrace::Field* const field = format.find(name);
  return field != nullptr && field->kind == kind ? field : nullptr;
}

}  // namespace

Schema build_schema(std::vector<ftrace::EventFormat> formats, std::span<const EventNote> notes,
                    const std::shared_ptr<const ftrace::KernelTables>& tables, model::Trace& trace) {
  const ftrace::Machine machine = tables->machine();
  Type stack = *model::array_type(model::integer_type(machine.long_bytes * 8, false, machine.is_swapped, 16));
  stack.is_optional = true;
  Schema schema{.stack_type = std::make_shared<Type>(std::move(stack))};
  TypeMaker types(machine);
  std::map<uint16_t, const EventNote*> notes_by_id;
  for (const EventNote& note : notes) notes_by_id[note.id] = &note;
  for (ftrace::EventFormat& format : formats) {
    if (format.id >= schema.kinds.size()) schema.kinds.resize(format.id + 1);
    RecordKind& kind = schema.kinds[format.id];
    if (kind.format) continue;
    const EventNote* const note = notes_by_id[format.id];
    kind.is_hidden = note != nullptr && note->is_hidden;
    if (kind.is_hidden) continue;
    EventType& type = trace.event_types.emplace_back(type_of(format, schema, types));
    if (note != nullptr) apply_note(*note, format, type, kind);
    kind.format = std::make_shared<ftrace::EventFormat>(std::move(format));
    if (note == nullptr || note->is_kernel) type.printer = ftrace::make_printer(kind.format, tables);
    kind.type = &type;
    if (type.name == "ftrace:kernel_stack" || type.name == "ftrace:user_stack") {
      kind.frames = find_of_kind(*kind.format, "caller", FieldKind::integers);
      kind.slot = type.name == "ftrace:kernel_stack" ? kernel_stack_slot : user_stack_slot;
    }
    if (schema.thread == nullptr)
      schema.thread = find_of_kind(*kind.format, "common_pid", FieldKind::integer);
    if (schema.flags == nullptr)
      schema.flags = find_of_kind(*kind.format, "common_flags", FieldKind::integer);
  }
  const EventType& unknown = trace.event_types.emplace_back(type_of(unknown_format(schema), schema, types));
  schema.kinds.emplace_back();
  for (RecordKind& kind : schema.kinds) {
    if (kind.type == nullptr) kind.type = &unknown;
  }
  return schema;
}

}  // namespace weft::tracedat
