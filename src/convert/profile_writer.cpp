#include "convert/profile_writer.hpp"

#include <algorithm>
#include <numeric>

#include "base/error.hpp"
#include "base/units.hpp"
#include "convert/sources.hpp"

namespace weft::convert {

ProfileWriter::ProfileWriter(const Job& job) : job_(job) {
  if (job.selection.events.empty()) calls_ = choose_calls(job);
  if (calls_.empty())
    stacks_.emplace(
        job.reader, job.symbolizer,
        analysis::StackRequest{.events = job.selection.events, .wants_lines = job.symbols.wants_lines});
}

void ProfileWriter::add(const Event& event) {
  ++event_count_;
  seen_ = {std::min(seen_.begin_ns, event.time_ns()), std::max(seen_.end_ns, event.time_ns())};
  if (stacks_) stacks_->add(event);
}

void ProfileWriter::add(const Loss& loss) { omit_loss(job_, loss); }

void ProfileWriter::add(const Profile& profile) {
  if (profile.is_tree_cut)
    ++job_.omissions.count("tree", "too large, so later branches are counted in their callers");
  const bool counts_stacks = profile.subject != Profile::Subject::instructions;
  std::vector<uint64_t> counts(profile.tree.size());
  for (size_t index = 0; index < profile.tree.size(); ++index) {
    const Profile::Node& node = profile.tree[index];
    counts[index] += counts_stacks ? node.counts.count : node.counts.self;
    if (counts_stacks && index != 0) counts[node.parent] -= node.counts.count;
  }
  total_ = std::accumulate(counts.begin() + 1, counts.end(), total_);
  write(profile, counts);
}

std::string ProfileWriter::finish() {
  omit_overwritten(job_);
  omit_unkept(job_);
  for (const ChosenCalls& chosen : calls_) add(chosen.profile());
  if (stacks_) add(std::move(*stacks_).finish());
  if (total_ == 0 && !job_.selection.narrows() && calls_.empty()) {
    throw Error(ENODATA, "there are no stacks to write", "no event in the trace has one",
                "record with --sample 1000, or with --context callstack-user");
  }
  end();
  if (!stacks_) {
    job_.omissions.count(
        "event", "left out, as the instructions are counted; -e picks events in their place") += event_count_;
    return format_count_of(total_, "instruction");
  }
  omit_instructions(job_);
  job_.omissions.count("event",
                       "left out, as they have no stack, or are not samples and -e did not pick them") +=
      event_count_ - total_;
  return format_count_of(total_, "stack");
}

}  // namespace weft::convert
