#include <fmt/core.h>

#include <algorithm>
#include <weft/event.hpp>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "base/names.hpp"
#include "model/trace.hpp"
#include "model/types.hpp"

namespace weft {

Value detail::read_stored(const Record& record, const Field& field) {
  const Type& type = *field.type;
  size_t offset = field.place.offset;
  size_t size = field.place.how == Place::trailing ? record.size : field.place.size;
  if (field.place.how == Place::data_location || field.place.how == Place::relative_location) {
    if (offset + sizeof(uint32_t) > record.size) return {};
    auto location = load<uint32_t>(record.data + offset);
    if (type.swapped) location = __builtin_bswap32(location);
    offset =
        (location & 0xffff) + (field.place.how == Place::relative_location ? offset + sizeof location : 0);
    size = location >> 16;
  }
  if (offset > record.size) return {};
  size = std::min(size, record.size - offset);
  const std::byte* const bytes = record.data + offset;
  if (type.kind == Kind::string) {
    const auto* const text = reinterpret_cast<const char*>(bytes);
    return Value::string({text, ::strnlen(text, size)}, &type);
  }
  if (type.kind == Kind::array) return Value::packed_array(&type, bytes, size / (type.element->bits / 8));
  return size * 8 < type.bits ? Value() : model::load_number(type, bytes);
}

const Field* EventType::find(std::string_view field_name) const {
  for (const std::vector<Field>* list : {&fields, &context}) {
    for (const Field& field : *list) {
      if (field.name == field_name) return &field;
    }
  }
  return nullptr;
}

std::string_view Event::instance() const {
  return stream_ != nullptr ? stream_->instance : std::string_view();
}

int64_t Event::noted_pid() const {
  const std::optional<int64_t> thread = tid();
  return thread && stream_ != nullptr ? stream_->trace.process_of(*thread, time_ns()).value_or(no_pid)
                                      : no_pid;
}

std::string_view Event::noted_comm() const {
  const std::optional<int64_t> thread = tid();
  return thread && stream_ != nullptr ? stream_->trace.thread_name(*thread, time_ns()) : std::string_view();
}

std::string_view Event::kernel_symbol(uint64_t address) const {
  return stream_ != nullptr ? stream_->trace.kernel_symbol(address) : std::string_view();
}

Value Event::value(std::string_view field_name) const {
  const Field* const field = type().find(field_name);
  return field != nullptr ? value(*field) : Value();
}

bool Event::append_message(std::string& text) const {
  if (!type().printer) return false;
  type().printer->print(*this, text);
  return true;
}

void Event::refuse_absent(std::string_view field_name) const {
  std::vector<std::string> names;
  for (const Field& field : type().fields) {
    if (field.name != field_name) names.push_back(field.name);
  }
  const std::string suggestion = suggest_names(field_name, names);
  throw Error(ENOENT, fmt::format("this {} event has no field '{}'", name(), field_name), {},
              suggestion.empty() ? "use Event::value for a field that may be absent" : suggestion);
}

}  // namespace weft
