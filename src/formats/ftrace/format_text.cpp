#include "formats/ftrace/format_text.hpp"

#include <fmt/core.h>

namespace weft::ftrace {

std::string format_text(const EventFormat& format) {
  std::string text = fmt::format("name: {}\nID: {}\nformat:\n", format.name, format.id);
  for (const std::vector<Field>* fields : {&format.common_fields, &format.fields}) {
    for (const Field& field : *fields) {
      const std::string_view type = field.type;
      const bool is_located = type.starts_with("__data_loc") || type.starts_with("__rel_loc");
      const size_t extent = is_located ? type.size() : std::min(type.find('['), type.size());
      text += fmt::format("\tfield:{} {}{};\toffset:{};\tsize:{};\tsigned:{:d};\n", type.substr(0, extent),
                          field.name, type.substr(extent), field.offset, field.size, field.is_signed);
    }
    text += '\n';
  }
  return text + "print fmt: " + format.print_format + (format.print_format.ends_with('\n') ? "" : "\n");
}

std::string header_page_text(unsigned long_bytes, size_t page_bytes) {
  const size_t data_offset = sizeof(uint64_t) + long_bytes;
  return fmt::format(
      "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
      "\tfield: local_t commit;\toffset:8;\tsize:{};\tsigned:1;\n"
      "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
      "\tfield: char data;\toffset:{};\tsize:{};\tsigned:0;\n",
      long_bytes, data_offset, page_bytes - data_offset);
}

}  // namespace weft::ftrace
