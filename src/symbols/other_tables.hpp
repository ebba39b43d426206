#pragma once

#include "symbols/go_table.hpp"
#include "unwind/x86/tables.hpp"

namespace weft::symbols {

/// How to unwind code that has no .eh_frame: Go's own table, and .debug_frame in the file or its debug file.
/// It keeps copies, since a mapping would fault if the file were cut short while we record.
class OtherTables {
 public:
  /// `file` may be null. `path` is as for Binary.
  OtherTables(std::unique_ptr<ElfFile> file, const std::string& path);
  OtherTables(const OtherTables&) = delete;

  unwind::Rule rule_at(uint64_t address) const;

 private:
  unwind::Region frames() const;

  std::string go_bytes_;
  std::optional<GoTable> go_table_;
  std::string frames_bytes_;
  std::vector<std::pair<uint64_t, uint64_t>> index_;  ///< Each function's address and entry in .debug_frame.
};

}  // namespace weft::symbols
