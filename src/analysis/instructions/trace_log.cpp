#include "analysis/instructions/trace_log.hpp"

#include <fmt/core.h>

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

ProfiledLog::ProfiledLog(Reader& reader, std::optional<uint64_t> call) {
  const size_t trace = find_instruction_trace(reader).value_or(0);
  log = open_log(reader, trace);
  require_instructions(*log, reader.traces()[trace].path);
  profile = profile_instructions(*log, call ? std::span(&log->call(*call), 1) : log->calls());
}

}  // namespace weft::analysis
