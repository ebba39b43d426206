#include "analysis/explain/final_names.hpp"

#include <map>

#include "analysis/same_process.hpp"

namespace weft::analysis {
namespace {

void for_each_other_thread(std::vector<Part>& parts, const std::function<void(ThreadInfo&)>& visit) {
  for (Part& part : parts) {
    if (part.other) visit(*part.other);
    if (part.queue_length != 0) visit(part.queued_behind);
    for_each_other_thread(part.meanwhile, visit);
  }
}

}  // namespace

void apply_final_names(Explanation& explanation, const Schedule& schedule) {
  std::map<std::pair<int64_t, int64_t>, std::string> names;  // By id and birth.
  const auto rename = [&](ThreadInfo& thread) {
    const Thread* const last = schedule.thread(thread.tid);
    if (last != nullptr && last->birth_ns == thread.birth_ns && !may_be_same_process(last->pid, thread.pid))
      return;
    // The schedule forgets threads that ended long ago. For those, use the first name that is found here.
    std::string& name = names[{thread.tid, thread.birth_ns}];
    if (name.empty() && last != nullptr && last->birth_ns == thread.birth_ns) name = last->comm;
    if (name.empty()) name = thread.comm;
    thread.comm = name;
  };
  for (ThreadTimes& times : explanation.threads) rename(times.thread);
  for (ExplainedSpan& explained : explanation.spans) {
    rename(explained.thread);
    for_each_other_thread(explained.parts, rename);
  }
}

}  // namespace weft::analysis
