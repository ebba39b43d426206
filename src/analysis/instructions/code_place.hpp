#pragma once

#include <map>
#include <optional>

#include "replay/code.hpp"
#include "symbols/binary.hpp"

namespace weft::analysis {

/// One instruction of a log's code.
struct CodePlace {
  const replay::Code* code = nullptr;
  const replay::Block* block = nullptr;
  uint64_t address = 0;
  uint8_t length = 0;

  const replay::Function& function() const { return code->function_of(*block); }
  const replay::Module& module() const { return code->module_of(*block); }
  uint64_t offset() const { return address - function().address; }
  uint64_t module_address() const { return address - module().bias; }
  std::span<const uint8_t> bytes() const {
    return std::span(block->bytes).subspan(address - block->address, length);
  }
  bool is_branch() const {
    return block->ending == replay::Ending::branch && address + length == block->end();
  }
};

/// Finds source lines in the files that a trace names, if they are still there and still the same.
class SourceFinder {
 public:
  std::optional<symbols::SourceFrame> line_at(std::string_view module, std::string_view build_id,
                                              uint64_t module_address);
  std::optional<symbols::SourceFrame> line_at(const CodePlace& place) {
    return line_at(place.module().path, place.module().build_id, place.module_address());
  }
  /// Without its indentation; empty if the file cannot be read.
  std::string_view text_of(const symbols::SourceFrame& line);

 private:
  std::map<std::pair<std::string, std::string>, std::unique_ptr<symbols::Binary>> binaries_;
  std::map<std::string, std::vector<std::string>> files_;
};

}  // namespace weft::analysis
