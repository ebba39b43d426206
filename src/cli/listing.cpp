#include "cli/listing.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/units.hpp"
#include "cli/counts.hpp"
#include "present/instructions/event_feed.hpp"
#include "present/instructions/instruction_printer.hpp"

namespace weft::cli {

std::string find_instruction_trace(const Reader& reader) {
  std::vector<std::string> paths;
  for (const TraceInfo& trace : reader.traces()) {
    if (replay::Log::exists_in(trace.path)) paths.push_back(trace.path);
  }
  if (paths.size() > 1) throw UsageError{"give one trace with instructions; 'weft diff' compares two"};
  return paths.empty() ? reader.traces()[0].path : paths[0];
}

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
                                   uint64_t limit, const present::PrinterFactory& make_event_printer,
                                   const std::function<void(const Warning&)>& warn) const {
  const std::string path = find_instruction_trace(reader);
  InstructionReader instructions = InstructionReader::open(path);
  instructions.on_warning(warn);
  replay::Log log(path);

  auto [begin, end] = range_.value_or(std::pair(uint64_t{0}, UINT64_MAX));
  if (call_) {
    const TracedCall& call = log.call(*call_);
    begin = std::max(begin, call.first_index);
    end = std::min(end, call.first_index + call.instructions);
  }
  if (range_ && (begin >= end || begin >= log.instruction_count())) {
    throw Error(ERANGE, "no instruction is in that range",
                fmt::format("the trace has {}, numbered from 0 through all its calls",
                            format_count_of(log.instruction_count(), "instruction")));
  }
  if (limit != 0 && limit < end - begin) end = begin + limit;
  instructions.select_range(begin, end);

  const std::unique_ptr<present::InstructionPrinter> printer =
      present::make_instruction_printer(format, log, output, with_source_);
  const bool is_whole = begin == 0 && end >= log.instruction_count();
  std::optional<present::EventFeed> events;
  if (format != "csv") events.emplace(reader, log, output, make_event_printer, is_whole);
  uint64_t count = 0;
  instructions.follow_instructions([&](const Instruction& instruction) {
    printer->print(instruction);
    ++count;
  });
  instructions.follow_marks([&](const InstructionMark& mark) {
    if (events) events->put_events_at(mark);
    printer->print(mark);
  });
  instructions.iterate();
  if (events && is_whole) events->put_rest();
  return count;
}

}  // namespace weft::cli
