#include "formats/ftrace/traceevent.hpp"

#include <event-parse.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <mutex>

// LeakSanitizer's, and null without it.
extern "C" [[gnu::weak]] void __lsan_disable();  // NOLINT(bugprone-reserved-identifier)
extern "C" [[gnu::weak]] void __lsan_enable();   // NOLINT(bugprone-reserved-identifier)

namespace weft::ftrace {
namespace {

constexpr uint32_t common_bytes = 8;
constexpr uint32_t max_address_bytes = 128;

/// The library keeps some of its state in globals.
std::mutex library_mutex;

/// Whether the text's quotes and brackets pair up, and it is small and shallow enough for a recursive parser.
bool is_fit_to_parse(std::string_view text) {
  if (text.size() > max_print_format_bytes || !text.starts_with('"')) return false;
  std::string closers;
  int operators = 0;
  char quote = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter == '\0') return false;
    if (quote != 0) {
      if (letter == '\\') ++at;
      if (letter == quote) quote = 0;
    } else if (letter == '"' || letter == '\'') {
      quote = letter;
    } else if (const size_t kind = std::string_view("([{").find(letter); kind != std::string_view::npos) {
      closers += ")]}"[kind];
      if (closers.size() > max_print_format_nesting) return false;
    } else if (letter == ')' || letter == ']' || letter == '}') {
      if (!closers.ends_with(letter)) return false;
      closers.pop_back();
    } else if (letter == ',') {
      operators = closers.empty() ? 0 : operators;
    } else if (std::string_view("+-*/%&|^~!<>=?:").find(letter) != std::string_view::npos) {
      if (++operators > max_print_format_operators) return false;
    }
  }
  return quote == 0 && closers.empty();
}

/// Rewrites __print_dynamic_array(FIELD, 1), which newer kernels use for system calls' buffers.
std::string with_known_helpers(std::string text) {
  constexpr std::string_view helper = "__print_dynamic_array(";
  constexpr std::string_view ending = ", 1)";
  for (size_t at = text.find(helper); at != std::string::npos; at = text.find(helper, at + 1)) {
    const size_t comma = text.find(',', at);
    if (comma == std::string::npos || text.compare(comma, ending.size(), ending) != 0) continue;
    const std::string field = text.substr(at + helper.size(), comma - at - helper.size());
    if (field.find('(') != std::string::npos) continue;
    text.replace(at, comma + ending.size() - at,
                 fmt::format("__print_hex(__get_dynamic_array({0}), __get_dynamic_array_len({0}))", field));
  }
  return text;
}

/// The parser needs to know only which fields there are, so it gets none of the file's own declarations.
std::string format_text(const EventFormat& format, const std::string& print_format) {
  std::string text =
      "name: event\nID: 1\nformat:\n\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n";
  for (const auto* list : {&format.common_fields, &format.fields}) {
    for (const Field& field : *list) {
      const auto is_plain = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
      if (!std::ranges::all_of(field.name, is_plain)) continue;
      const std::string extent = field.kind == FieldKind::integer ? "" : fmt::format("[{}]", field.size);
      text += fmt::format("\tfield:u8 {}{};\toffset:{};\tsize:{};\tsigned:0;\n", field.name, extent,
                          field.offset, field.size);
    }
  }
  return fmt::format("{}\nprint fmt: {}\n", text, print_format);
}

uint32_t address_bytes(std::string_view extension) {
  if (extension[0] == 'm' || extension[0] == 'M') return 6;
  if (extension[0] == 'U' || extension[1] == '6') return 16;
  return extension[1] == '4' ? 4 : max_address_bytes;
}

EventFormat address_event(std::string_view extension, uint32_t size) {
  return {.fields = {{.name = "address", .offset = common_bytes, .size = size, .kind = FieldKind::bytes}},
          .print_format = fmt::format("\"%p{}\", REC->address", extension)};
}

}  // namespace

ParsedFormat::ParsedFormat(const EventFormat& format, Machine machine) : handle_(tep_alloc(), tep_free) {
  if (!handle_ || !is_fit_to_parse(format.print_format)) return;
  const std::string text = format_text(format, with_known_helpers(format.print_format));
  const std::lock_guard lock(library_mutex);
  tep_set_long_size(handle_.get(), machine.long_bytes);
  const tep_endian ours = Machine().is_big_endian() ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN;
  tep_set_file_bigendian(handle_.get(), ours);
  // The parser leaks a few bytes on most of its error paths.
  if (__lsan_disable != nullptr) __lsan_disable();
  tep_event* event = nullptr;
  const tep_errno code = tep_parse_format(handle_.get(), &event, text.data(), text.size(), "system");
  if (__lsan_enable != nullptr) __lsan_enable();
  if (code == TEP_ERRNO__SUCCESS) event_ = event;
}

AddressFormat::AddressFormat(std::string_view extension)
    : size_(address_bytes(extension)), parsed_(address_event(extension, size_)) {}

void AddressFormat::add(Message& message, Bytes address) const {
  if (parsed_.event() == nullptr) return;
  alignas(8) std::array<std::byte, common_bytes + max_address_bytes> data{};
  store(data.data(), static_cast<uint16_t>(parsed_.event()->id));
  std::copy_n(address.data(), std::min<size_t>(address.size(), size_), data.data() + common_bytes);
  tep_record record{};
  record.data = data.data();
  record.size = static_cast<int>(common_bytes + size_);

  struct Text {
    Text() { trace_seq_init(&sequence); }
    ~Text() { trace_seq_destroy(&sequence); }
    trace_seq sequence;
  };
  const std::lock_guard lock(library_mutex);
  static Text text;
  trace_seq_reset(&text.sequence);
  tep_print_event(parsed_.event()->tep, &text.sequence, &record, "%s", TEP_PRINT_INFO);
  message.add({text.sequence.buffer, text.sequence.len});
}

}  // namespace weft::ftrace
