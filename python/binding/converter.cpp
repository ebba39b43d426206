#include "binding/converter.hpp"

namespace weft::python {
namespace {

constexpr size_t max_cached_frames = 1 << 17;

Object convert_array(const Value& value) {
  const auto size = static_cast<Py_ssize_t>(value.size());
  const bool is_blob = tables::form_of(*value.type()) == tables::Form::bytes;
  Object result = checked(is_blob ? PyBytes_FromStringAndSize(nullptr, size) : PyList_New(size));
  for (Py_ssize_t index = 0; index < size; ++index) {
    if (is_blob) {
      PyBytes_AS_STRING(result.get())[index] = static_cast<char>(value[index].bits());
    } else {
      PyList_SET_ITEM(result.get(), index, convert(value[index]).release());
    }
  }
  return result;
}

Object convert_structure(const Value& value) {
  Object result = checked(PyDict_New());
  for (size_t index = 0; index < value.size(); ++index)
    set_item(result, text(value.type()->members[index].name), convert(value[index]));
  return result;
}

Object convert_field(const Field& field) {
  constexpr const char* kinds[] = {"none",   "boolean", "unsigned_integer", "signed_integer", "real",
                                   "string", "array",   "structure",        "variant"};
  const Type& type = *field.type;
  const auto bound = [&](uint64_t bits) {
    return type.kind == Kind::signed_integer ? integer(static_cast<int64_t>(bits)) : natural(bits);
  };
  const auto label = [&](const Label& one) { return tuple(text(one.name), bound(one.low), bound(one.high)); };
  return tuple(text(field.name), text(kinds[static_cast<int>(type.kind)]), integer(type.bits),
               tuple_of(type.labels, label));
}

}  // namespace

Object convert(const Value& value) {
  switch (value.kind()) {
    case Kind::none:
      break;
    case Kind::boolean:
      return boolean(value.bits() != 0);
    case Kind::unsigned_integer:
      return natural(value.bits());
    case Kind::signed_integer:
      return integer(static_cast<int64_t>(value.bits()));
    case Kind::real:
      return checked(PyFloat_FromDouble(value.as<double>()));
    case Kind::string:
      return text(value.text());
    case Kind::array:
      return convert_array(value);
    case Kind::structure:
      return convert_structure(value);
    case Kind::variant:
      return convert(value.selected());
  }
  return none();
}

Object convert(const Loss& loss) {
  return tuple(integer(loss.begin_ns), integer(loss.end_ns), natural_or_none(loss.events),
               natural(loss.packets), natural(loss.trace), integer_or_none(loss.cpu),
               integer_or_none(loss.pid), integer_or_none(loss.tid));
}

Object convert(const Warning& warning) {
  return tuple(text(warning.path), natural_or_none(warning.offset), text(warning.message),
               boolean(warning.is_damage));
}

Object convert(const TraceInfo& info) {
  const Object environment = checked(PyDict_New());
  for (const auto& [key, value] : info.environment) set_item(environment, text(key), text(value));
  return tuple(checked(PyUnicode_DecodeFSDefault(info.path.c_str())), text(info.format),
               text_or_none(info.clock.base), boolean(info.clock.counts_from_epoch), integer(info.offset_ns),
               boolean(info.complete), environment);
}

Object convert(const EventType& type) {
  constexpr const char* purposes[] = {"instant",   "span_begin", "span_end", "keyed_begin",
                                      "keyed_end", "counter",    "mark"};
  return tuple(
      text(type.name), natural(type.trace), text(purposes[static_cast<int>(type.purpose)]),
      tuple_of(type.fields, convert_field),
      tuple_of(tables::plain_context(type), [](const Field* field) { return convert_field(*field); }));
}

Converter::Converter(const Reader& reader, SymbolOptions options, PyObject* frame_class)
    : symbolizer_(reader, std::move(options)), frame_class_(share(frame_class)) {
  if (!PyType_Check(frame_class) ||
      PyType_IsSubtype(reinterpret_cast<PyTypeObject*>(frame_class), &PyTuple_Type) == 0) {
    throw Error(EINVAL, "the class of frames is not a named tuple");
  }
}

const Converter::Layout& Converter::layout_of(const EventType& type) {
  if (type.index >= layouts_.size()) layouts_.resize(type.index + 1);
  if (layouts_[type.index].name) return layouts_[type.index];
  Layout layout{text(type.name)};
  for (const Field& field : type.fields) layout.fields.emplace_back(text(field.name), &field);
  for (const Field* field : tables::plain_context(type))
    layout.context.emplace_back(text(field->name), field);
  return layouts_[type.index] = std::move(layout);
}

Object Converter::event(const Event& event) {
  const Layout& layout = layout_of(event.type());
  const Object fields = checked(PyDict_New());
  for (const auto& [key, field] : layout.fields) set_item(fields, key, convert(event.value(*field)));
  message_.clear();
  event.append_message(message_);
  return tuple(layout.name, event.type().has_time ? integer(event.time_ns()) : none(),
               integer_or_none(event.cpu()), integer_or_none(event.pid()), integer_or_none(event.tid()),
               text_or_none(event.comm()), fields, context(event, layout), text_or_none(message_),
               natural(event.trace()), text_or_none(event.instance()));
}

Object Converter::context(const Event& event, const Layout& layout) {
  Object result = checked(PyDict_New());
  for (const auto& [key, field] : layout.context) {
    if (const Value value = event.value(*field); value.has_value()) set_item(result, key, convert(value));
  }
  for (const tables::StackKind& kind : tables::stack_kinds) {
    if (event.value(event.type().roles.*kind.role).kind() != Kind::array) continue;
    const Stack found = (symbolizer_.*kind.resolve)(event);
    set_item(result, text(kind.name), frames(found.frames));
    if (found.is_cut) set_item(result, text(std::string(kind.name) + "_cut"), boolean(true));
    if (found.is_guessed) set_item(result, text(std::string(kind.name) + "_guessed"), boolean(true));
  }
  return result;
}

Object Converter::frames(std::span<const Frame> frames) {
  return tuple_of(frames, [this](const Frame& one) { return frame(one); });
}

Object Converter::frame(const Frame& frame) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage)
  const FrameKey key = {frame.address, frame.module_address, frame.symbol.data(), frame.module_path.data(),
                        frame.line,    frame.is_inlined};
  if (const auto known = frames_.find(key); known != frames_.end()) return share(known->second);
  if (frames_.size() == max_cached_frames) frames_.clear();
  const Object members = tuple(
      natural(frame.address), text_or_none(frame.symbol), natural(frame.offset), text_or_none(frame.module),
      text_or_none(frame.module_path), frame.module_address != 0 ? natural(frame.module_address) : none(),
      text_or_none(frame.file), frame.line != 0 ? integer(frame.line) : none(), boolean(frame.is_inlined));
  // tuple.__new__ runs none of Python's bytecode, during which another thread could get the GIL.
  Object made = checked(PyTuple_Type.tp_new(reinterpret_cast<PyTypeObject*>(frame_class_.get()),
                                            tuple(members).get(), nullptr));
  return share(frames_.emplace(key, std::move(made)).first->second);
}

}  // namespace weft::python
