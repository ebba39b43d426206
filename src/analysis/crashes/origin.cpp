#include "analysis/crashes/origin.hpp"

#include <fmt/core.h>

#include "analysis/crashes/expression.hpp"
#include "analysis/crashes/fatal_fault.hpp"
#include "analysis/crashes/findings.hpp"
#include "analysis/instructions/trace_log.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace weft::analysis::crashes {
namespace {

const TracedCall& call_with_instruction(const replay::Log& log, uint64_t index) {
  for (const TracedCall& call : log.calls()) {
    if (index - call.first_index < call.instructions) return call;
  }
  throw Error(ERANGE, fmt::format("there is no instruction {}", index),
              fmt::format("the trace has {}", format_count_of(log.instruction_count(), "instruction")),
              "take an index from 'weft report --instructions'");
}

/// The log has instructions.
const TracedCall& last_call_of(const replay::Log& log) {
  const TracedCall* last = &call_with_instruction(log, 0);
  for (const TracedCall& call : log.calls()) {
    if (call.instructions != 0 && call.end_ns >= last->end_ns) last = &call;
  }
  return *last;
}

}  // namespace

ValueOrigin find_origin(Reader& reader, const std::string& target, const OriginOptions& options) {
  const std::unique_ptr<replay::Log> log = open_only_log(reader);
  const TracedCall* const crashed = options.before ? nullptr : find_crashed_call(*log);
  const TracedCall& call = options.before       ? call_with_instruction(*log, *options.before)
                           : crashed != nullptr ? *crashed
                                                : last_call_of(*log);
  if (!call.has_memory) {
    throw Error(ENODATA, "the trace holds no loads or stores", {}, "record it with 'weft itrace --memory'");
  }
  if (options.size == 0U) throw Error(EINVAL, "the size is 0", {}, "ask for at least one byte");

  Searcher searcher(*log, call, options.symbols);
  History& history = searcher.history;
  const Point end = history.end_of(call);
  std::optional<Point> moment;
  if (options.before) moment = history.point_at(end.thread, *options.before);
  if (const std::optional<FatalFault> fatal =
          crashed != nullptr ? find_fatal_fault(history, call) : std::nullopt) {
    searcher.registers.set_fault(fatal->point, fatal->fault);
    moment = fatal->point;
  }
  const Point point = moment ? *moment : history.previous_instruction(end).value_or(end);

  Places places(history, searcher.names);
  const Target found = find_target(searcher, places, point, moment, target);
  MemoryRange asked = {.variable = std::string(trim(target))};
  Trail trail;
  if (found.in_register != x86::no_register) {
    trail = searcher.follow(found.point, x86::Operand{found.in_register, static_cast<uint8_t>(found.size)},
                            Aim::value);
  } else {
    Load load = {moment, found.address,
                 std::min(options.size.value_or(found.size), UINT64_MAX - found.address)};
    const bool is_address = std::isdigit(static_cast<unsigned char>(asked.variable[0])) != 0;
    asked = is_address ? places.name_range(point, load.address, load.size)
                       : MemoryRange{load.address, load.size, asked.variable};
    if (load.size <= 8) load.value = stored_value(history, load);
    trail = searcher.follow(load, Aim::value);
    // No instruction made this load.
    trail.loads.front().point.reset();
    if (trail.hops.empty()) trail.source.reset();
  }
  ValueOrigin origin = {
      describe_trail(searcher, places, trail, find_stale_use(searcher, pointer_uses_of(trail))), asked,
      trail.value};
  if (!origin.source) origin.range = asked;
  return origin;
}

}  // namespace weft::analysis::crashes
