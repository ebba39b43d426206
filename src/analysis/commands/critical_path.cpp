#include "analysis/commands/critical_path.hpp"

#include <algorithm>

#include "analysis/read_through.hpp"
#include "analysis/schedule/schedule.hpp"
#include "base/id_map.hpp"

namespace weft::analysis {
namespace {

/// A parent that waits for a child runs again this soon after its end, or within a tenth of its life: it may
/// poll, and a large process takes a while to go.
constexpr int64_t reaping_ns = 20'000'000;

/// What a process's parent did during its life.
struct ParentActivity {
  int64_t running_ns = 0;
  int64_t resumed_ns = INT64_MAX;  ///< When it was first awake after the child's end.
};

class ProcessTimer {
 public:
  explicit ProcessTimer(ProcessTree& tree)
      : parents(tree.nodes.size()), nodes_(tree.nodes), states_(nodes_.size()) {
    for (size_t index = 0; index < nodes_.size(); ++index)
      by_pid_[nodes_[index].times.process.pid].push_back(index);
  }

  void add(const Interval& interval) {
    if (interval.state != State::running && interval.state != State::runnable) return;
    const Thread& thread = *interval.thread;
    const std::vector<size_t>* const alike = by_pid_.find(thread.pid != 0 ? thread.pid : thread.tid);
    if (alike == nullptr) return;
    // A pid can be used again.
    const auto later = std::ranges::upper_bound(*alike, interval.end_ns, {},
                                                [&](size_t index) { return nodes_[index].times.begin_ns; });
    if (later == alike->begin()) return;
    ProcessTree::Node& node = nodes_[later[-1]];
    const bool is_running = interval.state == State::running;
    if (is_running) node.times.cpu_ns += interval.end_ns - interval.begin_ns;

    auto& [started_count, open] = states_[later[-1]];
    while (started_count < node.children.size() &&
           nodes_[node.children[started_count]].times.begin_ns < interval.end_ns)
      open.push_back(node.children[started_count++]);
    std::erase_if(open, [&](size_t child) {
      const ProcessTimes& life = nodes_[child].times;
      const int64_t overlap_ns =
          std::min(interval.end_ns, life.end_ns) - std::max(interval.begin_ns, life.begin_ns);
      if (is_running && overlap_ns > 0) parents[child].running_ns += overlap_ns;
      if (interval.end_ns < life.end_ns) return false;
      parents[child].resumed_ns = interval.begin_ns;
      return true;
    });
  }

  std::vector<ParentActivity> parents;  ///< By the child's index.

 private:
  struct Children {
    size_t started_count = 0;
    std::vector<size_t> open;
  };

  std::vector<ProcessTree::Node>& nodes_;
  std::vector<Children> states_;
  IdMap<std::vector<size_t>> by_pid_;
};

bool was_waited_for(const ProcessTree::Node& child, const ProcessTree::Node& parent,
                    ParentActivity activity) {
  const int64_t life_ns = child.times.end_ns - child.times.begin_ns;
  if (activity.running_ns > life_ns / 2) return false;
  return child.has_ended ? activity.resumed_ns - child.times.end_ns < std::max(reaping_ns, life_ns / 10)
                         : !parent.has_ended;
}

}  // namespace

Division divide_command(ProcessTree& tree, Reader& reader) {
  ProcessTimer timer(tree);
  Schedule schedule(reader, [&](const Interval& interval) { timer.add(interval); });
  read_through(
      reader, [&](const Event& event) { schedule.see(event); },
      [&](const Loss& loss) { schedule.lose(loss); });
  schedule.finish();

  Division shares;
  for (std::vector<size_t> pending = {0}; !pending.empty();) {
    ProcessTree::Node& node = tree.nodes[pending.back()];
    pending.pop_back();
    std::vector<size_t> children = node.children;
    std::ranges::sort(children, std::greater(), [&](size_t child) { return tree.nodes[child].times.end_ns; });
    Share share = {.tid = node.times.process.pid, .process = node.times.process};
    int64_t until_ns = node.times.end_ns;
    const auto add_own_since = [&](int64_t from_ns) {
      if (from_ns < until_ns) share.windows.push_back({from_ns, until_ns});
    };
    for (const size_t index : children) {
      const ProcessTree::Node& child = tree.nodes[index];
      if (child.times.end_ns > until_ns || !was_waited_for(child, node, timer.parents[index])) continue;
      add_own_since(child.times.end_ns);
      until_ns = child.times.begin_ns;
      pending.push_back(index);
    }
    add_own_since(node.times.begin_ns);
    std::ranges::reverse(share.windows);
    node.times.is_critical = true;
    node.times.critical_ns = share.ns();
    if (!share.windows.empty()) shares.push_back(std::move(share));
  }
  return shares;
}

}  // namespace weft::analysis
