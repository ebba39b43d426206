#pragma once

#include <set>
#include <span>

#include <weft/schema.hpp>

#include "symbols/binary.hpp"

namespace weft::reader {

/// Finds the statically linked C library in a binary, and the functions that begin spans. The binary must
/// outlive this.
class CodeOwners {
 public:
  /// `types` say which of the binary's tracepoints begin spans.
  CodeOwners(symbols::Binary& binary, std::span<const EventType* const> types);

  /// As Frame::is_static_libc.
  bool is_static_libc(uint64_t address) const { return address >= libc_begin_ && address < libc_end_; }
  /// As Frame::has_span. `function` is null for code without a symbol.
  bool has_span(const symbols::Function* function) const;
  /// Where spans begin.
  const std::vector<uint64_t>& span_addresses() const { return span_addresses_; }

 private:
  void find_static_libc(symbols::Binary& binary);
  void find_spans(symbols::Binary& binary, std::span<const EventType* const> types);

  uint64_t libc_begin_ = 0, libc_end_ = 0;
  std::vector<uint64_t> span_addresses_;
  std::set<std::string_view> span_symbols_;  ///< An empty one stands for code without a symbol.
};

}  // namespace weft::reader
