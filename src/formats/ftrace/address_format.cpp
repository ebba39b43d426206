#include "formats/ftrace/address_format.hpp"

#include <event-parse.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <mutex>

namespace weft::ftrace {
namespace {

constexpr uint16_t event_id = 1;
constexpr uint32_t common_bytes = 8;
constexpr uint32_t max_address_bytes = 128;

/// The library keeps some of its state in globals.
std::mutex library_mutex;

struct Text {
  Text() { trace_seq_init(&sequence); }
  ~Text() { trace_seq_destroy(&sequence); }
  trace_seq sequence{};
};

uint32_t address_bytes(std::string_view extension) {
  if (extension[0] == 'm' || extension[0] == 'M') return 6;
  if (extension[0] == 'U' || extension[1] == '6') return 16;
  return extension[1] == '4' ? 4 : max_address_bytes;
}

}  // namespace

const AddressFormat& AddressFormat::of(std::string_view extension) {
  const std::lock_guard lock(library_mutex);
  static std::map<std::string, AddressFormat> formats;
  return formats.try_emplace(std::string(extension), extension).first->second;
}

AddressFormat::AddressFormat(std::string_view extension)
    : size_(address_bytes(extension)), handle_(tep_alloc(), tep_free) {
  if (!handle_) throw std::bad_alloc();
  const std::string text = fmt::format(
      "name: event\nID: {0}\nformat:\n\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
      "\tfield:u8 address[{1}];\toffset:{2};\tsize:{1};\tsigned:0;\n\nprint fmt: \"%p{3}\", REC->address\n",
      event_id, size_, common_bytes, extension);
  tep_set_file_bigendian(handle_.get(), Machine().is_big_endian() ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
  tep_parse_event(handle_.get(), text.data(), text.size(), "system");
}

void AddressFormat::add(Message& message, Bytes address) const {
  alignas(8) std::array<std::byte, common_bytes + max_address_bytes> data{};
  store(data.data(), event_id);
  std::copy_n(address.data(), std::min<size_t>(address.size(), size_), data.data() + common_bytes);
  tep_record record{};
  record.data = data.data();
  record.size = static_cast<int>(common_bytes + size_);

  const std::lock_guard lock(library_mutex);
  static Text text;
  trace_seq_reset(&text.sequence);
  tep_print_event(handle_.get(), &text.sequence, &record, "%s", TEP_PRINT_INFO);
  message.add({text.sequence.buffer, text.sequence.len});
}

}  // namespace weft::ftrace
