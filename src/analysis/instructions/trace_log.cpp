#include "analysis/instructions/trace_log.hpp"

#include <fmt/core.h>

#include "analysis/instructions/slowest_calls.hpp"
#include "base/error.hpp"
#include "reader/selection.hpp"

namespace weft::analysis {

std::optional<size_t> find_instruction_trace(const Reader& reader) {
  std::optional<size_t> found;
  for (size_t index = 0; index < reader.traces().size(); ++index) {
    if (!replay::Log::exists_in(reader.traces()[index].path)) continue;
    if (found)
      throw Error(EINVAL, "several of the traces have instructions", {},
                  "give one; 'weft diff' compares two");
    found = index;
  }
  return found;
}

std::unique_ptr<replay::Log> open_log(Reader& reader, size_t trace) {
  auto log = std::make_unique<replay::Log>(reader.traces()[trace].path);
  log->on_warning([&reader, trace](const Warning& warning) { reader::add_warning(reader, warning, trace); });
  return log;
}

void require_instructions(const replay::Log& log, const std::string& path) {
  if (log.instruction_count() != 0) return;
  throw Error(ENODATA, fmt::format("the trace '{}' holds no instructions", path),
              log.is_damaged() ? "it is damaged" : "the function did not run", "record it again");
}

std::unique_ptr<replay::Log> open_only_log(Reader& reader) {
  const size_t trace = find_instruction_trace(reader).value_or(0);
  std::unique_ptr<replay::Log> log = open_log(reader, trace);
  require_instructions(*log, reader.traces()[trace].path);
  return log;
}

Profile profile_log(replay::Log& log, const ProfileOptions& options) {
  std::vector<const TracedCall*> calls;
  for (const TracedCall& call : options.call ? std::span(&log.call(*options.call), 1) : log.calls())
    calls.push_back(&call);
  const bool is_timed = calls[0]->has_times && !options.counts_instructions;
  if (options.slowest.empty())
    return is_timed ? profile_times(log, calls, nullptr) : profile_instructions(log, calls, nullptr);
  if (!is_timed) {
    throw Error(ENODATA, "cannot list the slowest calls",
                calls[0]->has_times ? "instructions are to be counted" : "the trace has no times",
                calls[0]->has_times ? "ask for one or the other" : "record with 'weft itrace --times'");
  }
  SlowestCalls slowest(options.slowest, options.slowest_count);
  Profile profile = profile_times(log, calls, &slowest);
  profile.slowest_calls = slowest.take(profile);
  return profile;
}

ProfiledLog::ProfiledLog(Reader& reader, std::optional<uint64_t> call) : log(open_only_log(reader)) {
  profile = profile_instructions(*log, call ? std::span(&log->call(*call), 1) : log->calls());
}

}  // namespace weft::analysis
