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

void CodeText::write(JsonWriter& json, const analysis::CodePlace& place) {
  const InstructionPlace where = {.ip = place.address,
                                  .symbol = place.function().name,
                                  .offset = place.offset(),
                                  .module = place.module().path};
  write_instruction(json, {where, place.bytes(), place.block->is_32_bit}, sources_.line_at(place));
}

std::string describe(const analysis::CodePlace& place) {
  return plain(analysis::describe_place(place.function().name, place.module().path, place.offset()));
}

std::string hexadecimal(std::span<const uint8_t> bytes) {
  return symbols::hexadecimal({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

void write_instruction(JsonWriter& json, const Instruction& instruction,
                       const std::optional<symbols::SourceFrame>& line) {
  json.key("ip").address(instruction.ip);
  json.member("bytes", hexadecimal(instruction.bytes));
  json.member("asm", instruction.disassemble());
  json.key("symbol").text_or_null(instruction.symbol);
  json.member("offset", instruction.offset);
  json.key("module").text_or_null(symbols::base_name(instruction.module));
  if (!line) return;
  json.member("file", line->file);
  json.member("line", line->line);
}

}  // namespace weft::present
