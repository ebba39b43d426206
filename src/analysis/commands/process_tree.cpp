#include "analysis/commands/process_tree.hpp"

#include <algorithm>
#include <unordered_map>

#include "analysis/kept_detail.hpp"
#include "reader/selection.hpp"

namespace weft::analysis {
namespace {

class TreeBuilder {
 public:
  void see(const Event& event) {
    const model::Meaning& meaning = model::meaning_of(event.type());
    // Of several traces, the first that has a command counts.
    if (trace_.value_or(event.type().trace) != event.type().trace) return;
    last_ns_ = event.time_ns();
    if (meaning.role == model::Role::checkpoint) return;
    const auto pid = static_cast<int64_t>(event.value(*meaning.tid).bits());
    if (meaning.role == model::Role::process_start) {
      has_missed_start_ |= tree_.nodes.empty();
      return add_child(pid, static_cast<int64_t>(event.value(*meaning.next_tid).bits()));
    }
    const Value command = meaning.path != nullptr ? event.value(*meaning.path) : Value();
    if (tree_.nodes.empty() && command.kind() == Kind::string && !has_missed_start_) {
      trace_ = event.type().trace;
      tree_.command = command.text();
      add({{.process = {pid}, .begin_ns = last_ns_}});
    }
    const auto found = living_.find(pid);
    if (found == living_.end()) return;
    ProcessTree::Node& node = tree_.nodes[found->second];
    if (command.kind() == Kind::string) return void(node.times.process.command = command.text());
    node.has_ended = true;
    node.times.end_ns = last_ns_;
    living_.erase(found);
  }

  std::optional<ProcessTree> finish() && {
    if (tree_.nodes.empty()) return std::nullopt;
    for (ProcessTree::Node& node : tree_.nodes) {
      if (!node.has_ended) node.times.end_ns = last_ns_;
    }
    return std::move(tree_);
  }

 private:
  void add(ProcessTree::Node node) {
    living_[node.times.process.pid] = tree_.nodes.size();
    tree_.nodes.push_back(std::move(node));
  }

  /// Until its exec, a child runs its parent's program.
  void add_child(int64_t pid, int64_t parent_pid) {
    const auto parent = living_.find(parent_pid);
    if (parent == living_.end() || tree_.nodes.size() == ProcessTree::max_processes) return;
    ProcessTree::Node& node = tree_.nodes[parent->second];
    node.children.push_back(tree_.nodes.size());
    add({{.process = {pid, node.times.process.command}, .parent_pid = parent_pid, .begin_ns = last_ns_},
         parent->second});
  }

  ProcessTree tree_;
  std::unordered_map<int64_t, size_t> living_;
  std::optional<size_t> trace_;
  int64_t last_ns_ = 0;
  bool has_missed_start_ = false;
};

}  // namespace

bool ProcessTree::is_recorded(const Reader& reader) {
  return std::ranges::any_of(reader.event_types(), [](const EventType* type) {
    return model::role_of(*type) == model::Role::process_exec;
  });
}

std::optional<ProcessTree> ProcessTree::read(const Reader& reader) {
  using model::Role;
  // A flight recorder may have lost the command's start, and another process would then be taken for it.
  if (std::ranges::any_of(reader.traces(), [](const TraceInfo& trace) { return !trace.overwritten.empty(); }))
    return std::nullopt;
  const reader::Selection selection = reader::selection_of(reader);
  TreeBuilder builder;
  read_roles(reader, {Role::process_start, Role::process_exec, Role::process_exit, Role::checkpoint},
             [&](const Event& event) { builder.see(event); });
  std::optional<ProcessTree> tree = std::move(builder).finish();
  const bool is_in_range = tree && tree->nodes[0].times.begin_ns >= selection.begin_ns &&
                           tree->nodes[0].times.end_ns <= selection.end_ns;
  return is_in_range ? std::move(tree) : std::nullopt;
}

}  // namespace weft::analysis
