#include "capture/ring/transcode.hpp"

#include "base/bytes.hpp"
#include "wire/marker.hpp"

namespace weft::capture {
namespace {

/// Reads from the front of some bytes. Past their end it returns zeroes and notes the overrun.
class Input {
 public:
  explicit Input(std::string_view bytes) : bytes_(bytes) {}

  bool was_read_exactly() const { return !has_overrun_ && bytes_.empty(); }

  std::string_view take(size_t size) {
    if (size > bytes_.size()) {
      has_overrun_ = true;
      return "";
    }
    const std::string_view front = bytes_.substr(0, size);
    bytes_.remove_prefix(size);
    return front;
  }

  template <class Number>
  Number number() {
    const std::string_view bytes = take(sizeof(Number));
    return bytes.empty() ? 0 : load<Number>(bytes.data());
  }

  std::string_view sized() { return take(number<uint32_t>()); }

 private:
  std::string_view bytes_;
  bool has_overrun_ = false;
};

/// Writes to memory that is known to be large enough.
struct Destination {
  char* position;

  void add(std::string_view bytes) {
    std::memcpy(position, bytes.data(), bytes.size());
    position += bytes.size();
  }

  void add_text(std::string_view text) {
    for (size_t null = 0; (null = text.find('\0')) != std::string_view::npos; text.remove_prefix(null + 1)) {
      add(text.substr(0, null));
      add(wire::embedded_null_text);
    }
    add(text);
    *position++ = '\0';
  }
};

/// No byte expands to more than embedded_null_text.
Destination output_for(size_t input_bytes, std::string& scratch) {
  const size_t bound = input_bytes * (sizeof wire::embedded_null_text - 1) + 1;
  if (scratch.size() < bound) scratch.resize(bound);
  return {scratch.data()};
}

std::optional<std::string_view> transcode_marker(const Tracepoint& tracepoint, Input input,
                                                 std::string& scratch) {
  const auto error_number = input.number<int32_t>();
  wire::MarkerArgument arguments[wire::max_fields] = {};
  unsigned count = 0;
  for (const TracepointField& field : tracepoint.fields) {
    const uint64_t value = count > 0 ? input.number<uint64_t>() : 0;
    const std::string_view text = field.type.is_address() ? input.sized() : "";
    arguments[count++] = {field.type, value, text.data(), text.size()};
  }
  if (!input.was_read_exactly()) return std::nullopt;

  if (scratch.size() <= ctf_writer::max_event_bytes) scratch.resize(ctf_writer::max_event_bytes + 1);
  const size_t length = std::min(
      wire::format_marker(arguments, count, error_number, scratch.data(), ctf_writer::max_event_bytes),
      ctf_writer::max_event_bytes);
  scratch[length] = '\0';
  if (std::strlen(scratch.data()) == length) return std::string_view(scratch.data(), length + 1);
  const std::string message = scratch.substr(0, length);
  Destination output = output_for(length, scratch);
  output.add_text(message);
  return std::string_view(scratch.data(), output.position);
}

}  // namespace

std::optional<std::string_view> transcode(const Tracepoint& tracepoint, std::string_view fields,
                                          std::string& scratch) {
  Input input(fields);
  if (tracepoint.kind == wire::SiteKind::mark) return transcode_marker(tracepoint, input, scratch);
  Destination output = output_for(fields.size() + sizeof(uint32_t) * wire::max_fields, scratch);
  for (const TracepointField& field : tracepoint.fields) {
    if (field.type.is_scalar()) {
      output.add(input.take(field.type.size()));
    } else if (field.type.is_text()) {
      output.add_text(input.sized());
    } else {
      const std::string_view elements = input.sized();
      if (elements.size() % field.type.size() != 0) return std::nullopt;
      const auto count = static_cast<uint32_t>(elements.size() / field.type.size());
      output.add({reinterpret_cast<const char*>(&count), sizeof count});
      output.add(elements);
    }
  }
  if (!input.was_read_exactly()) return std::nullopt;
  return std::string_view(scratch.data(), output.position);
}

}  // namespace weft::capture
