#pragma once

#include <functional>

#include "present/events/printer.hpp"

namespace weft::present {

struct PrintingPlan {
  /// Is called once for each thread, on that thread.
  std::function<std::unique_ptr<Printer>(Reader&, Symbolizer&, Output&)> make_printer;
  SymbolOptions symbols;
  bool is_reverse = false;
  bool prints_losses = true;
};

/// Prints all that the reader has selected, on several cores, and returns how many events that was. The
/// symbolizer's warnings come on any thread, though on one at a time.
uint64_t print_in_stripes(Reader& reader, PrintingPlan plan, Output& output);

}  // namespace weft::present
