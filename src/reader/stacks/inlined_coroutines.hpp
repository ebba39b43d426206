#pragma once

#include <map>
#include <set>
#include <span>

#include <weft/stack.hpp>

#include "symbols/binary.hpp"

namespace weft::reader {

/// The C++ coroutines whose spans begin in a part that was inlined into a caller. That caller goes on while
/// the coroutine is suspended, so its frame alone does not show a stack to be inside the span.
class InlinedCoroutines {
 public:
  /// `span_addresses` are where spans begin. The binary must outlive this.
  InlinedCoroutines(symbols::Binary& binary, std::span<const uint64_t> span_addresses);

  /// Corrects Frame::has_span for the frames of one address in `function`, which include the inlined ones.
  void correct(const symbols::Function& function, std::span<Frame> frames);

 private:
  /// Returns whether any of a function's spans is its own, and not an inlined coroutine's.
  bool examine(uint64_t function_address);
  bool add_if_coroutine(uint64_t address, const std::string& function);

  symbols::Binary& binary_;
  std::multimap<uint64_t, uint64_t> spans_by_function_;
  std::map<uint64_t, bool> examined_;  ///< DWARF is read only for the functions that stacks have.
  std::set<std::string, std::less<>> coroutines_;
};

}  // namespace weft::reader
