#include "present/instructions/code_text.hpp"

#include <fmt/core.h>

#include "analysis/instructions/profile.hpp"
#include "present/text/escapes.hpp"
#include "replay/x86/disassemble.hpp"

namespace weft::present {

CodeText::CodeText(const replay::Code& code) {
  for (const replay::Function& function : code.functions) {
    if (function.name.empty()) continue;
    // Two processes may have different functions at one address.
    const auto [place, is_new] = names_.try_emplace(function.address, function.name);
    if (place->second != function.name) place->second = {};
  }
}

std::string CodeText::assembly(std::span<const uint8_t> bytes, uint64_t address, bool is_32_bit) const {
  const auto [text, target] = replay::x86::disassemble(bytes, address, is_32_bit);
  const auto name = target ? names_.find(*target) : names_.end();
  return name == names_.end() || name->second.empty() ? text
                                                      : fmt::format("{} <{}>", text, plain(name->second));
}

std::string CodeText::source(const symbols::SourceFrame& line) {
  const std::string_view text = sources_.text_of(line);
  return plain(
      fmt::format("{}:{}{}{}", symbols::base_name(line.file), line.line, text.empty() ? "" : "  ", text));
}

void CodeText::put_json(Output& output, const analysis::CodePlace& place) {
  const InstructionPlace where = {.ip = place.address,
                                  .symbol = place.function().name,
                                  .offset = place.offset(),
                                  .module = place.module().path};
  output.put(json_members({where, place.bytes(), place.block->is_32_bit}, sources_.line_at(place)));
}

std::string describe(const analysis::CodePlace& place) {
  return plain(analysis::describe_place(place.function().name, place.module().path, place.offset()));
}

std::string json_string(std::string_view text) { return escaped(put_json_string, text); }
std::string plain(std::string_view text) { return escaped(put_plain, text); }

std::string hexadecimal(std::span<const uint8_t> bytes) {
  return symbols::hexadecimal({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

std::string json_members(const Instruction& instruction, const std::optional<symbols::SourceFrame>& line) {
  const auto string_or_null = [](std::string_view text) { return text.empty() ? "null" : json_string(text); };
  std::string members =
      fmt::format(R"("ip":"{:#x}","bytes":"{}","asm":{},"symbol":{},"offset":{},"module":{})", instruction.ip,
                  hexadecimal(instruction.bytes), json_string(instruction.disassemble()),
                  string_or_null(instruction.symbol), instruction.offset,
                  string_or_null(symbols::base_name(instruction.module)));
  if (line) members += fmt::format(R"(,"file":{},"line":{})", json_string(line->file), line->line);
  return members;
}

}  // namespace weft::present
