#include "convert/tracedat/record_layout.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/names.hpp"
#include "formats/tracedat_writer/cpu_pages.hpp"
#include "model/encoding.hpp"
#include "present/text/values.hpp"
#include "reader/traces.hpp"

namespace weft::convert {
namespace {

using ftrace::FieldKind;
using ftrace::Storage;
using tracedat_writer::max_record_bytes;

constexpr size_t max_fixed_bytes = max_record_bytes / 2;
/// The limit on an encoded value's text, in a record that would otherwise be too large.
constexpr size_t brief_text_bytes = 40;

bool can_hold(const ftrace::Field& target, const Type& type) {
  if (type.is_optional) return false;
  if (target.kind == FieldKind::string) return type.kind == Kind::string;
  if (target.kind == FieldKind::integer) return model::is_integer(type);
  return type.kind == Kind::array && model::is_integer(*type.element) && !type.element->is_optional &&
         model::encoded_bytes(*type.element) == target.element_bytes;
}

bool is_at(const ftrace::EventFormat& format, std::string_view name, size_t offset, size_t size) {
  const ftrace::Field* const field = format.find(name);
  return field != nullptr && field->offset == offset && field->size == size;
}

/// Whether all of a type's fields and contexts are in the format.
bool covers(const ftrace::EventFormat& format, const EventType& type) {
  const auto is_there = [&](const Field& field) {
    return is_stack(type, field) || format.find(field.name) != nullptr;
  };
  return std::ranges::all_of(type.fields, is_there) && std::ranges::all_of(type.context, is_there);
}

void store_exactly(std::byte* to, uint64_t bits, size_t size) {
  if (size == 8) store(to, bits);
  if (size == 4) store(to, static_cast<uint32_t>(bits));
  if (size == 2) store(to, static_cast<uint16_t>(bits));
  if (size == 1) store(to, static_cast<uint8_t>(bits));
}

std::string integer_conversion(const Type& type) {
  if (type.base == 16) return "0x%llx";
  if (type.kind != Kind::signed_integer) return "%llu";
  constexpr const char* by_size[] = {"%hhd", "%hd", "%d", "%lld"};
  return by_size[std::countr_zero(model::encoded_bytes(type))];
}

}  // namespace

ftrace::EventFormat blank_format(std::string system, std::string name) {
  return {.system = std::move(system),
          .name = std::move(name),
          .common_fields = {
              {"common_type", "unsigned short", 0, 2},
              {"common_flags", "unsigned char", flags_offset, 1},
              {"common_preempt_count", "unsigned char", flags_offset + 1, 1},
              {.name = "common_pid", .type = "int", .offset = thread_offset, .size = 4, .is_signed = true}}};
}

RecordLayout::RecordLayout(const Job& job, const EventType& type, unsigned long_bytes)
    : note{.name = type.name, .purpose = type.purpose, .has_time = type.has_time}, job_(job) {
  const ftrace::MessageSource source = ftrace::message_source_of(type);
  if (source.format != nullptr) {
    const ftrace::Machine machine = source.tables->machine();
    note.is_kernel =
        machine.long_bytes == long_bytes && source.survives_conversion() && adopt(*source.format, type);
    if (!note.is_kernel)
      ++job.omissions.count("event type", "the fields are kept, but not the kernel's wording of them");
    is_verbatim_ = note.is_kernel && !machine.is_swapped && covers(format, type) &&
                   reader::trace_of(job.reader, type.trace).has_ftrace_pages;
  }
  if (!note.is_kernel) {
    const size_t colon = type.name.find(':');
    format = blank_format(colon != std::string::npos ? c_identifier(type.name.substr(0, colon)) : "ctf",
                          c_identifier(type.name.substr(colon + 1)));
  }
  add_others(type);
}

bool RecordLayout::adopt(const ftrace::EventFormat& kernel_format, const EventType& type) {
  if (!is_at(kernel_format, "common_type", 0, 2) || !is_at(kernel_format, "common_pid", thread_offset, 4))
    return false;
  std::vector<Step> steps;
  uint32_t fixed_bytes = common_bytes;
  for (const auto* fields : {&kernel_format.common_fields, &kernel_format.fields}) {
    for (const ftrace::Field& target : *fields) {
      const bool is_tail = target.storage == Storage::tail;
      // Nothing can come after a field that lasts to the record's end.
      if (is_tail && (&target != &kernel_format.fields.back() || !covers(kernel_format, type))) return false;
      fixed_bytes = std::max(fixed_bytes, target.offset + (is_tail ? 0 : target.size));
      const Field* const source = type.find(target.name);
      if (source == nullptr) continue;
      if (!can_hold(target, *source->type)) return false;
      steps.push_back({source, target});
    }
  }
  if (fixed_bytes > max_fixed_bytes) return false;
  format = kernel_format;
  steps_ = std::move(steps);
  fixed_bytes_ = fixed_bytes;
  return true;
}

void RecordLayout::add_others(const EventType& type) {
  std::string text;
  std::string arguments;
  for (const bool is_context : {false, true}) {
    for (const Field& source : is_context ? type.context : type.fields) {
      if ((is_context && is_stack(type, source)) || std::ranges::count(steps_, &source, &Step::source) != 0)
        continue;
      if (format.common_fields.size() + format.fields.size() == ftrace::max_fields) {
        ++job_.omissions.count("field",
                               fmt::format("left out, as a format has at most {}", ftrace::max_fields));
        continue;
      }
      const auto [conversion, argument] = add_field(source, is_context);
      if (source.use == Field::Use::stack_flags) continue;
      text += fmt::format("{}{}{}={}", text.empty() ? "" : " ", is_context ? "$" : "",
                          c_identifier(source.name), conversion);
      arguments += ", " + argument;
    }
  }
  if (!note.is_kernel) format.print_format = fmt::format("\"{}\"{}", text, arguments);
}

std::pair<std::string, std::string> RecordLayout::add_field(const Field& source, bool is_context) {
  std::string name = c_identifier((is_context ? "context_" : "") + source.name);
  while (format.find(name) != nullptr) name += '_';
  const Type& type = *source.type;
  ftrace::Field target = {
      name, "__data_loc char[]", 0, sizeof(uint32_t), FieldKind::string, Storage::data_loc};
  std::pair<std::string, std::string> printed = {"%s", fmt::format("__get_str({})", name)};

  if (model::is_integer(type) && !type.is_optional) {
    const unsigned size = model::encoded_bytes(type);
    const bool is_signed = type.kind == Kind::signed_integer;
    target = {name,
              fmt::format("{}{}", is_signed ? 's' : 'u', 8 * size),
              0,
              size,
              FieldKind::integer,
              Storage::fixed,
              static_cast<uint8_t>(size),
              is_signed};
    printed = {integer_conversion(type), "REC->" + name};
    if (type.kind == Kind::boolean) printed = {"%s", fmt::format(R"(REC->{} ? "true" : "false")", name)};
  } else if (type.kind == Kind::array && !type.is_optional && type.element->kind == Kind::unsigned_integer &&
             !type.element->is_optional) {
    // trace-cmd prints the elements of any array as unsigned.
    const unsigned size = model::encoded_bytes(*type.element);
    target.type = fmt::format("__data_loc u{}[]", 8 * size);
    target.kind = FieldKind::integers;
    target.element_bytes = static_cast<uint8_t>(size);
    const std::string array = fmt::format("__get_dynamic_array({0}), __get_dynamic_array_len({0})", name);
    printed = {"[%s]", size == 1 && type.element->base == 16
                           ? fmt::format("__print_hex({})", array)
                           : fmt::format("__print_array({0} / {1}, {1})", array, size)};
  }
  target.offset = (fixed_bytes_ + target.size - 1) / target.size * target.size;
  fixed_bytes_ = target.offset + target.size;
  const bool is_encoded = !can_hold(target, type);
  note.fields.push_back({name, source.name, is_context, is_encoded, source.type});
  steps_.push_back({&source, target, is_encoded});
  format.fields.push_back(std::move(target));
  return printed;
}

void RecordLayout::encode(const Event& event, ByteBuffer& record) const {
  if (!put_fields(event, SIZE_MAX, record) && !put_fields(event, brief_text_bytes, record))
    ++job_.omissions.count("event", "values are cut short, as a record holds less than 64 KiB");
}

bool RecordLayout::put_fields(const Event& event, size_t max_text_bytes, ByteBuffer& record) const {
  record.clear();
  record.append_zeroes(fixed_bytes_);
  bool is_whole = true;
  // Each field that is still to come has room for a NUL.
  size_t end = max_record_bytes - steps_.size();
  for (const Step& step : steps_) {
    ++end;
    const ftrace::Field& target = step.target;
    const Value value = event.value(*step.source);
    if (!value.has_value() && !step.source->type->is_optional) [[unlikely]]
      ++job_.omissions.count("value", "absent from their records, so they are zero or empty");
    if (target.kind == FieldKind::integer) {
      store_exactly(record.data() + target.offset, value.bits(), target.size);
      continue;
    }
    const size_t start = record.size();
    is_whole = put_value(value, step, max_text_bytes, end, record) && is_whole;
    const size_t size = record.size() - start;
    if (target.storage == Storage::fixed) {
      std::copy_n(record.data() + start, std::min<size_t>(size, target.size), record.data() + target.offset);
      record.truncate(start);
    } else if (target.storage == Storage::tail) {
      std::memmove(record.data() + target.offset, record.data() + start, size);
      record.truncate(target.offset + size);
    } else {
      const size_t base = target.storage == Storage::rel_loc ? target.offset + sizeof(uint32_t) : 0;
      store(record.data() + target.offset, static_cast<uint32_t>(size << 16 | (start - base)));
    }
  }
  return is_whole;
}

/// Appends a value that is not an integer, cut so that the record stops at `end`.
bool RecordLayout::put_value(const Value& value, const Step& step, size_t max_text_bytes, size_t end,
                             ByteBuffer& record) const {
  const size_t start = record.size();
  if (step.target.kind != FieldKind::string) {
    if (value.has_value()) model::encode_elements(value, *step.source->type->element, record);
    if (record.size() <= end) return true;
    record.truncate(end - (end - start) % step.target.element_bytes);
    return false;
  }
  text_.truncate(0);
  if (step.is_encoded) present::put_text_value(text_, value);
  const std::string_view text = step.is_encoded     ? text_.view().substr(0, max_text_bytes)
                                : value.has_value() ? value.text()
                                                    : "";
  record.put_c_string(text.substr(0, end - start - 1));
  if (!step.is_encoded) return text.size() < end - start;
  const size_t text_end = record.size();
  if (model::encode(value, *step.source->type, record) && record.size() <= end) return true;
  record.truncate(text_end);
  return !value.has_value();
}

}  // namespace weft::convert
