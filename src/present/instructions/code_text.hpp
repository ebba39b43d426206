#pragma once

#include <unordered_map>

#include "analysis/instructions/code_place.hpp"
#include "present/text/output.hpp"
#include "replay/log.hpp"

namespace weft::present {

/// Words for a log's code. All that it returns is fit for a terminal.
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
  /// The members of a JSON object, without the braces: ip, bytes, asm, symbol, offset, module, file and line.
  void put_json(Output& output, const analysis::CodePlace& place);

 private:
  std::unordered_map<uint64_t, std::string_view> names_;
  analysis::SourceFinder sources_;
};

std::string describe(const analysis::CodePlace& place);
std::string json_string(std::string_view text);
std::string plain(std::string_view text);
std::string hexadecimal(std::span<const uint8_t> bytes);
/// The members ip, bytes, asm, symbol, offset and module, and with a `line`, file and line.
std::string json_members(const Instruction& instruction, const std::optional<symbols::SourceFrame>& line);

}  // namespace weft::present
