#include "capture/tracefs/record_converter.hpp"

#include <algorithm>

namespace weft::capture {
namespace {

using ctf_writer::Number;
using ctf_writer::Shape;
using ftrace::FieldKind;
using ftrace::Storage;

/// The kernel copies as much of a system call's data, such as what `write` is given, as it does of a path. No
/// more is kept than a listing shows, so that the trace holds no data that its user has not seen.
constexpr size_t max_syscall_data_bytes = 32;

bool is_copied_whole(const ftrace::Field& field) {
  return field.storage == Storage::fixed && field.kind != FieldKind::string;
}

ctf_writer::FieldLayout layout_of(const ftrace::Field& field) {
  ctf_writer::FieldLayout layout{.name = field.name, .size = field.element_bytes};
  layout.number = field.is_signed ? Number::signed_integer : Number::unsigned_integer;
  if (field.is_pointer || field.kind == FieldKind::bytes) layout.number = Number::hexadecimal;
  if (field.kind == FieldKind::string) {
    layout.shape = Shape::string;
  } else if (field.storage != Storage::fixed) {
    layout.shape = Shape::sequence;
  } else if (field.kind != FieldKind::integer) {
    layout.shape = Shape::array;
    layout.count = field.size / field.element_bytes;
  }
  return layout;
}

}  // namespace

RecordConverter::RecordConverter(const ftrace::EventFormat& format, std::vector<KernelState> states)
    : layout_{.name = format.full_name()},
      states_(std::move(states)),
      fixed_bytes_(states_.size()),
      max_array_bytes_(format.system == "syscalls" ? max_syscall_data_bytes : SIZE_MAX) {
  for (const KernelState state : states_)
    layout_.context.push_back({name_of(state), Shape::scalar, Number::boolean, 1});
  for (const ftrace::Field& field : format.common_fields) {
    if (field.name != "common_type" && field.name != "common_pid") add(field, layout_.context);
  }
  for (const ftrace::Field& field : format.fields) add(field, layout_.fields);
}

void RecordConverter::add(const ftrace::Field& field, std::vector<ctf_writer::FieldLayout>& to) {
  to.push_back(layout_of(field));
  fixed_bytes_ += field.size + sizeof(uint32_t);
  if (field.storage != Storage::fixed) ++variable_count_;
  if (!steps_.empty() && is_copied_whole(steps_.back()) && is_copied_whole(field) &&
      steps_.back().offset + steps_.back().size == field.offset) {
    steps_.back().size += field.size;
  } else {
    steps_.push_back(field);
  }
}

ftrace::Bytes RecordConverter::convert(ftrace::Bytes record, std::vector<std::byte>& scratch) const {
  const size_t most_bytes = fixed_bytes_ + variable_count_ * record.size();
  if (scratch.size() < most_bytes) scratch.resize(most_bytes);
  std::byte* out = scratch.data();
  for (const KernelState state : states_) {
    // Every record starts with its type, its flags and its preempt count.
    out = store(
        out, record.size() >= 4 && is_in_state(state, load<uint8_t>(&record[2]), load<uint8_t>(&record[3])));
  }
  for (const ftrace::Field& step : steps_) {
    if (is_copied_whole(step)) {
      const bool is_present = step.offset + step.size <= record.size();
      out = is_present ? std::copy_n(record.data() + step.offset, step.size, out)
                       : std::fill_n(out, step.size, std::byte{0});
      continue;
    }
    const ftrace::Bytes bytes = step.locate(record, {});
    if (step.kind == FieldKind::string) {
      out = std::copy_n(bytes.data(), ftrace::as_c_string(bytes).size(), out);
      *out++ = std::byte{0};
    } else {
      const auto count = static_cast<uint32_t>(std::min(bytes.size(), max_array_bytes_) / step.element_bytes);
      out = std::copy_n(bytes.data(), size_t{count} * step.element_bytes, store(out, count));
    }
  }
  return {scratch.data(), out};
}

}  // namespace weft::capture
