#pragma once

#include <unordered_map>

#include "analysis/instructions/code_place.hpp"
#include "present/text/json.hpp"
#include "replay/log.hpp"

namespace weft::present {

/// Describes the code in an instruction log. All the text that it returns is escaped for a terminal.
class CodeText {
 public:
  explicit CodeText(const replay::Code& code);

  /// With the name of the function that it calls or jumps to, if that is known.
  std::string assembly(std::span<const uint8_t> bytes, uint64_t address, bool is_32_bit) const;
  std::string assembly(const analysis::CodePlace& place) const {
    return assembly(place.bytes(), place.address, place.block->is_32_bit);
  }
  /// "shop.c:12  total += price;"
  std::string source(const symbols::SourceFrame& line);

  analysis::SourceFinder& sources() { return sources_; }
  /// As write_instruction(), with its source line.
  void write(JsonWriter& json, const analysis::CodePlace& place);

 private:
  std::unordered_map<uint64_t, std::string_view> names_;
  analysis::SourceFinder sources_;
};

std::string describe(const analysis::CodePlace& place);
std::string hexadecimal(std::span<const uint8_t> bytes);
/// The members ip, bytes, asm, symbol, offset and module, and with a `line`, file and line.
void write_instruction(JsonWriter& json, const Instruction& instruction,
                       const std::optional<symbols::SourceFrame>& line);

}  // namespace weft::present
