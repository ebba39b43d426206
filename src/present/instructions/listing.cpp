#include "present/instructions/listing.hpp"

#include <fmt/core.h>

#include "analysis/instructions/trace_log.hpp"
#include "base/error.hpp"
#include "base/units.hpp"
#include "present/instructions/instruction_printer.hpp"
#include "reader/selection.hpp"

namespace weft::present {

uint64_t put_instructions(Output& output, Reader& reader, const ListingOptions& options,
                          const PrinterFactory& make_event_printer) {
  const size_t trace = analysis::find_instruction_trace(reader).value_or(0);
  const std::string& path = reader.traces()[trace].path;
  InstructionReader instructions = InstructionReader::open(path);
  instructions.on_warning([&](const Warning& warning) { reader::add_warning(reader, warning, trace); });
  replay::Log log(path);

  auto [begin, end] = options.range.value_or(std::pair(uint64_t{0}, UINT64_MAX));
  if (options.call) {
    const TracedCall& call = log.call(*options.call);
    begin = std::max(begin, call.first_index);
    end = std::min(end, call.first_index + call.instructions);
  }
  if (options.range && (begin >= end || begin >= log.instruction_count())) {
    throw Error(ERANGE, "no instruction is in that range",
                fmt::format("the trace has {}, numbered from 0 through all its calls",
                            format_count_of(log.instruction_count(), "instruction")));
  }
  if (options.limit != 0 && options.limit < end - begin) end = begin + options.limit;
  instructions.select_range(begin, end);

  const std::unique_ptr<InstructionPrinter> printer =
      make_instruction_printer(options.format, log, output, options.with_source);
  const bool is_whole = begin == 0 && end >= log.instruction_count();
  std::optional<EventInterleaver> events;
  if (options.format != "csv") events.emplace(reader, log, output, make_event_printer, is_whole);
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

}  // namespace weft::present
