#include "convert/calls.hpp"

#include <algorithm>

#include "analysis/instructions/trace_log.hpp"
#include "base/error.hpp"
#include "reader/merger.hpp"

namespace weft::convert {

std::vector<ChosenCalls> choose_calls(const Job& job) {
  std::vector<ChosenCalls> all;
  for (size_t index = 0; index < job.reader.traces().size(); ++index) {
    const TraceInfo& trace = job.reader.traces()[index];
    if (!replay::Log::exists_in(trace.path)) continue;
    ChosenCalls& chosen =
        all.emplace_back(ChosenCalls{analysis::open_log(job.reader, index), trace.offset_ns});
    const auto is_listed = [&](int64_t id) { return std::ranges::count(job.selection.pids, id) != 0; };
    for (const TracedCall& call :
         job.call ? std::span(&chosen.log->call(*job.call), 1) : chosen.log->calls()) {
      if (!job.selection.pids.empty() && !is_listed(call.pid) && !is_listed(call.tid)) continue;
      if (job.range.overlaps(reader::shift_time(call.begin_ns, trace.offset_ns),
                             reader::shift_time(std::max(call.begin_ns, call.end_ns), trace.offset_ns)))
        chosen.calls.push_back(&call);
    }
  }
  if (job.call && all.empty()) {
    throw Error(ENOENT, "there is no call for --call to pick", "the trace holds no instructions",
                "leave it out, or record with 'weft itrace'");
  }
  return all;
}

void omit_instructions(const Job& job) {
  for (const ChosenCalls& chosen : choose_calls(job)) {
    for (const TracedCall* call : chosen.calls)
      job.omissions.count("instruction", "left out; perfetto, callgrind and folded show them") +=
          call->instructions;
  }
}

}  // namespace weft::convert
