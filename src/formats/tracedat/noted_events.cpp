#include "formats/tracedat/noted_events.hpp"

#include <algorithm>

#include "model/encoding.hpp"
#include "model/types.hpp"

namespace weft::tracedat {
namespace {

/// Whether bytes that are stored as one type can be read as another.
bool is_alike(const Type& stored, const Type& noted) {
  if (noted.is_optional) return false;
  if (model::is_integer(stored)) return model::is_integer(noted) && stored.bits == noted.bits;
  return stored.kind == noted.kind &&
         (stored.kind == Kind::string || is_alike(*stored.element, *noted.element));
}

Field noted_field(const FieldNote& note, const ftrace::Field& declared, const Field& stored,
                  RecordKind& kind) {
  if (note.is_encoded) {
    const auto slot = static_cast<uint32_t>(stack_slot_count + kind.encoded.size());
    kind.encoded.emplace_back(declared, note.type);
    return {note.name, note.type, {model::Place::decoded, slot}};
  }
  if (!is_alike(*stored.type, *note.type)) return {note.name, stored.type, stored.place};
  if (!model::is_integer(*note.type)) return {note.name, note.type, stored.place};
  return model::fixed_field(note.name, note.type, stored.place.offset, stored.place.size);
}

}  // namespace

void apply_note(const EventNote& note, ftrace::EventFormat& format, EventType& type, RecordKind& kind) {
  std::vector<Field> fields;
  std::vector<Field> context;
  for (const FieldNote& field : note.fields) {
    const auto declared = std::ranges::find(format.fields, field.stored_name, &ftrace::Field::name);
    if (declared == format.fields.end()) continue;
    const auto stored = type.fields.begin() + (declared - format.fields.begin());
    (field.is_context ? context : fields).push_back(noted_field(field, *declared, *stored, kind));
    type.fields.erase(stored);
    format.fields.erase(declared);
  }
  type.fields.insert(type.fields.end(), fields.begin(), fields.end());
  // The common fields come first in the context, and the stacks last.
  if (!note.is_kernel) type.context.erase(type.context.begin(), type.context.end() - stack_slot_count);
  type.context.insert(type.context.end() - stack_slot_count, context.begin(), context.end());
  type.name = note.name;
  type.has_time = note.has_time;
  type.purpose = note.purpose <= Purpose::mark ? note.purpose : Purpose::instant;
  if (!note.has_thread) {
    // The notes on threads are indexed by tid. Without one, only the contexts can give the thread's name and
    // process.
    type.roles.tid = {};
    for (const Field& field : context) {
      if (field.name == "procname") type.roles.comm = field;
      if (field.name == "pid" || (field.name == "vpid" && !type.roles.pid.type)) type.roles.pid = field;
    }
  }
  kind.has_cpu = note.has_cpu;
}

void complete_record(const RecordKind& kind, model::Record& record, model::Arena& arena) {
  if (!kind.has_cpu) record.cpu = -1;
  if (kind.encoded.empty()) return;
  Value* value = arena.allocate<Value>(stack_slot_count + kind.encoded.size());
  record.values = value;
  value = std::uninitialized_default_construct_n(value, size_t{stack_slot_count});
  for (const auto& [field, type] : kind.encoded) {
    Bytes bytes = field.locate({record.data, record.size}, {});
    const size_t start = ftrace::as_c_string(bytes).size() + 1;
    const bool has_value = start <= bytes.size();
    if (has_value) bytes = bytes.subspan(start);
    if (!has_value || !model::decode(bytes, *type, arena, *value)) *value = {};
    ++value;
  }
}

}  // namespace weft::tracedat
