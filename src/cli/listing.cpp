#include "cli/listing.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "cli/counts.hpp"
#include "cli/reading.hpp"

namespace weft::cli {

std::vector<Option> InstructionListing::options() {
  return {
      flag("--instructions", "List what 'weft itrace' recorded, with the events in their places", is_wanted_),
      flag("--source", "With --instructions: source lines too", with_source_),
      {"--call", "N", "With --instructions: only this call",
       [this](const std::string& text) { call_ = parse_count(text, 1); }},
      {"--range", "FROM:TO", "With --instructions: from this index, up to but without that one",
       [this](const std::string& text) { set_range(text); }},
  };
}

void InstructionListing::set_range(std::string_view text) {
  const size_t colon = text.find(':');
  if (colon == std::string_view::npos) {
    throw Error(EINVAL, fmt::format("'{}' is not a range", text), {},
                "write it like 1000:2000, 1000: or :2000");
  }
  const uint64_t begin = colon == 0 ? 0 : parse_count(text.substr(0, colon), 0, UINT64_MAX - 1);
  range_ = {begin, colon + 1 == text.size() ? UINT64_MAX : parse_count(text.substr(colon + 1), begin + 1)};
}

void InstructionListing::check_options(bool reverses_or_follows) const {
  if (!is_wanted_ && (with_source_ || call_ || range_))
    throw UsageError{std::string(with_source_ ? "--source"
                                 : call_      ? "--call"
                                              : "--range") +
                     " needs --instructions"};
  if (is_wanted_ && reverses_or_follows)
    throw UsageError{"--instructions lists a finished trace, and only forwards"};
}

uint64_t InstructionListing::print(Reader& reader, present::Output& output, const std::string& format,
                                   uint64_t limit, const present::PrinterFactory& make_event_printer) const {
  check_one_instruction_trace(reader);
  return present::put_instructions(output, reader, {format, with_source_, call_, range_, limit},
                                   make_event_printer);
}

}  // namespace weft::cli
