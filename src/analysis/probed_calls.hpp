#pragma once

#include <map>

#include "analysis/stack_table.hpp"
#include "symbols/binary.hpp"

namespace weft::analysis {

/// Finds where a probed call lies in a stack that was taken during it.
class ProbedCalls {
 public:
  /// Gives Frame::has_span to the function's frame or, if a tail call has replaced that, to one inside it.
  void mark(NamedStack& stack, std::string_view function);

 private:
  bool calls(const Frame& frame, std::string_view function);

  std::map<std::string, std::unique_ptr<symbols::Binary>, std::less<>> binaries_;  ///< Null if unreadable.
};

}  // namespace weft::analysis
