// Folded stacks, which flame graph tools read: a line for each chain of calls, outermost first, and its
// weight.

#include <algorithm>

#include "analysis/profiles/event_profiler.hpp"
#include "base/error.hpp"
#include "base/units.hpp"
#include "convert/calls.hpp"
#include "convert/sources.hpp"

namespace weft::convert {
namespace {

/// By node: its own instructions, or the number of stacks that end in it.
std::vector<uint64_t> own_weights(const Profile& profile) {
  const bool counts_stacks = profile.subject != Profile::Subject::instructions;
  std::vector<uint64_t> weights(profile.tree.size());
  for (size_t index = 0; index < profile.tree.size(); ++index) {
    const Profile::Node& node = profile.tree[index];
    weights[index] += counts_stacks ? node.counts.count : node.counts.self;
    if (counts_stacks && index != 0) weights[node.parent] -= node.counts.count;
  }
  return weights;
}

class FoldedWriter final : public Writer {
 public:
  explicit FoldedWriter(const Job& job) : job_(job) {
    if (job.selection.events.empty()) calls_ = choose_calls(job);
    if (calls_.empty())
      stacks_.emplace(
          job.reader, job.symbolizer,
          analysis::StackRequest{.events = job.selection.events, .wants_lines = job.symbols.wants_lines});
  }

  void add(const Event& event) override {
    ++event_count_;
    if (stacks_) stacks_->add(event);
  }
  void add(const Loss& loss) override { omit_loss(job_, loss); }

  std::string finish() override {
    omit_overwritten(job_);
    omit_unkept(job_);
    for (const ChosenCalls& chosen : calls_) write(chosen.profile());
    if (stacks_) write(std::move(*stacks_).finish());
    if (total_ == 0 && !job_.selection.narrows() && calls_.empty()) {
      throw Error(ENODATA, "there are no stacks to fold", "no event in the trace has one",
                  "record with --sample 1000, or with --context callstack-user");
    }
    if (!stacks_) {
      job_.omissions.count("event",
                           "left out, as the instructions are folded; -e picks events in their place") +=
          event_count_;
      return format_count_of(total_, "instruction");
    }
    omit_instructions(job_);
    job_.omissions.count("event",
                         "left out, as they have no stack, or are not samples and -e did not pick them") +=
        event_count_ - total_;
    return format_count_of(total_, "stack");
  }

 private:
  void write(const Profile& profile) {
    if (profile.is_tree_cut)
      ++job_.omissions.count("tree", "too large, so later branches are counted in their callers");
    const std::vector<uint64_t> weights = own_weights(profile);
    std::string line;
    std::vector<size_t> ends = {0};
    for (const auto& [node, depth] : walk_tree(profile)) {
      ends.resize(depth + 1);
      line.resize(ends.back());
      if (depth != 0) line += ';';
      for (const char letter : profile.functions[profile.tree[node].function].name)
        line += letter == ';' ? ':' : static_cast<unsigned char>(letter) < ' ' ? '?' : letter;
      ends.push_back(line.size());
      if (weights[node] == 0) continue;
      total_ += weights[node];
      job_.write(line.append(" ").append(std::to_string(weights[node])).append("\n"));
    }
  }

  const Job& job_;
  std::vector<ChosenCalls> calls_;
  std::optional<analysis::EventProfiler> stacks_;
  uint64_t event_count_ = 0;
  uint64_t total_ = 0;
};

}  // namespace

std::unique_ptr<Writer> make_folded_writer(const Job& job) { return std::make_unique<FoldedWriter>(job); }

}  // namespace weft::convert
