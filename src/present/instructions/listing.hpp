#pragma once

#include "present/instructions/event_interleaver.hpp"

namespace weft::present {

struct ListingOptions {
  std::string_view format;  ///< "text", "jsonl" or "csv".
  bool with_source = false;
  std::optional<uint64_t> call;
  std::optional<std::pair<uint64_t, uint64_t>> range;  ///< Of indexes, without the second.
  uint64_t limit = 0;                                  ///< 0 for none.
};

/// Lists the instructions of the reader's trace, with its events among them, and returns how many.
uint64_t put_instructions(Output& output, Reader& reader, const ListingOptions& options,
                          const PrinterFactory& make_event_printer);

}  // namespace weft::present
