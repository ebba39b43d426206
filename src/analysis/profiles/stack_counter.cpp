#include "analysis/profiles/stack_counter.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "analysis/kernel_work.hpp"
#include "analysis/stack_table.hpp"

namespace weft::analysis {
namespace {

constexpr size_t max_recent_stacks = 30'000;

void append_word(std::string& key, uint64_t word) {
  key.append(reinterpret_cast<const char*>(&word), sizeof word);
}

void append_stack(std::string& key, const Value& stack) {
  append_word(key, stack.size());
  if (const std::byte* const data = stack.packed_data()) {
    key.append(reinterpret_cast<const char*>(data), stack.size() * (stack.type()->element->bits / 8));
    return;
  }
  for (size_t index = 0; index < stack.size(); ++index) append_word(key, stack[index].bits());
}

uint64_t address_of(std::string_view text) { return reinterpret_cast<uintptr_t>(text.data()); }

}  // namespace

uint32_t& RecentStacks::node_of(uint32_t parent, const Event& event, uint32_t mapping_changes) {
  key_.clear();
  append_word(key_, uint64_t{parent} << 32 | event.type().index);
  append_word(key_, static_cast<uint64_t>(event.pid().value_or(0)) << 32 | mapping_changes);
  append_stack(key_, event.user_stack());
  append_stack(key_, event.kernel_stack());
  if (nodes_.size() == max_recent_stacks) nodes_.clear();
  return nodes_[key_];
}

size_t StackCounter::FrameHash::operator()(const FrameKey& key) const {
  uint64_t hash = 0;
  for (const uint64_t word : key) hash = (hash + word) * 0x9e3779b97f4a7c15;
  return hash;
}

StackCounter::StackCounter(Symbolizer& symbolizer, Profile::Subject subject, const StackRequest& request)
    : symbolizer_(symbolizer),
      kept_frames_(request.frames),
      wants_lines_(request.wants_lines),
      profile_{.subject = subject} {}

StackCounter::Node StackCounter::below(Node parent, std::string_view label) {
  auto found = labels_.find(label);
  if (found == labels_.end()) found = labels_.emplace(label, function_named(std::string(label))).first;
  return index_.child(profile_, parent, found->second);
}

StackCounter::Node StackCounter::below(Node parent, const Event& event) {
  return below(parent, symbolizer_.user_stack(event), symbolizer_.kernel_stack(event));
}

StackCounter::Node StackCounter::below(Node parent, Stack user, Stack kernel) {
  if (user.frames.empty() && kernel.frames.empty()) return below(parent, "[no stack]");
  const bool is_sample = profile_.subject == Profile::Subject::samples;
  if (const size_t count = is_sample ? count_interrupt_frames(kernel.frames) : 0; count != 0) {
    parent = below(parent, "[interrupts]");
    if (kept_frames_ != Frames::all) return parent;
    user = {};
    kernel = {kernel.frames.first(count)};
  }
  if (kept_frames_ != Frames::all && !user.frames.empty()) kernel = {};
  if (const Frame* const own = kept_frames_ == Frames::own ? own_frame(user.frames) : nullptr)
    user.frames = user.frames.subspan(own - user.frames.data());
  for (const Stack& stack : {user, kernel}) {
    if (stack.is_cut) parent = below(parent, "[cut short]");
    for (size_t index = stack.frames.size(); index-- != 0;)
      parent = index_.child(profile_, parent, function_of(stack.frames[index], index == 0));
  }
  return parent;
}

/// In code without names, each call site counts as a function. A module's innermost addresses count as one
/// together, or each sampled instruction would be a function of its own.
uint32_t StackCounter::function_of(const Frame& frame, bool is_innermost) {
  const uint64_t address = frame.module_address != 0 ? frame.module_address : frame.address;
  const bool is_named = !frame.symbol.empty();
  const std::string_view module = frame.module_path.empty() ? frame.module : frame.module_path;
  const FrameKey key = {is_named       ? address_of(frame.symbol)
                        : is_innermost ? 0
                                       : address,
                        address_of(module), address_of(frame.file),
                        uint64_t{frame.line} << 32 | frame.symbol.size()};
  const auto [entry, is_new] = frames_.try_emplace(key);
  if (!is_new) return entry->second;

  std::string name(frame.symbol);
  if (!is_named && is_innermost) {
    name = frame.module.empty()            ? "[unknown]"
           : frame.module.starts_with('[') ? std::string(frame.module)
                                           : fmt::format("[{}]", frame.module);
  } else if (!is_named) {
    name = frame.module_address != 0 ? fmt::format("{}+{:#x}", frame.module, address)
                                     : fmt::format("{:#x}", address);
  }
  // A frame that the trace itself names has a line, whether that was asked for or not.
  return entry->second = function_named(std::move(name), module, frame.file, wants_lines_ ? frame.line : 0);
}

uint32_t StackCounter::function_named(std::string name, std::string_view module, std::string_view file,
                                      uint32_t line) {
  const auto [entry, is_new] = functions_.try_emplace({name, std::string(module), std::string(file), line},
                                                      static_cast<uint32_t>(profile_.functions.size()));
  if (is_new)
    profile_.functions.push_back({std::move(name), std::string(module), {}, std::string(file), line});
  return entry->second;
}

void StackCounter::order_by_time(std::vector<Moment> first) {
  const std::vector<Profile::Node> nodes = std::move(profile_.tree);
  std::vector<Profile::Function> functions = std::move(profile_.functions);
  first.resize(nodes.size(), never);
  for (size_t index = nodes.size() - 1; index != 0; --index)
    first[nodes[index].parent] = std::min(first[nodes[index].parent], first[index]);
  // Of equal moments, a parent stays before its child.
  std::vector<Node> order(nodes.size());
  std::iota(order.begin(), order.end(), root);
  std::ranges::sort(order, {}, [&](Node node) { return std::pair(first[node], node); });

  std::vector<Node> new_node(nodes.size());
  std::vector<std::optional<uint32_t>> new_function(functions.size());
  profile_.tree = {nodes[root]};
  profile_.functions = {};
  for (const Node old : std::span(order).subspan(1)) {
    const uint32_t function = nodes[old].function;
    if (!new_function[function]) {
      new_function[function] = static_cast<uint32_t>(profile_.functions.size());
      profile_.functions.push_back(std::move(functions[function]));
    }
    new_node[old] = static_cast<Node>(profile_.tree.size());
    Profile::Node& node = profile_.tree.emplace_back(nodes[old]);
    node.function = *new_function[function];
    node.parent = new_node[node.parent];
  }
}

void StackCounter::drop_empty_nodes() {
  std::vector<uint32_t> new_index(profile_.tree.size());
  uint32_t kept = 1;
  for (size_t index = 1; index < profile_.tree.size(); ++index) {
    Profile::Node node = profile_.tree[index];
    if (node.counts.count == 0 && node.counts.total == 0) continue;
    node.parent = new_index[node.parent];
    new_index[index] = kept;
    profile_.tree[kept++] = node;
  }
  profile_.tree.resize(kept);
}

void StackCounter::add_up_functions() {
  std::vector<uint32_t> path;
  std::vector<uint32_t> times_on_path(profile_.functions.size());
  for (const auto& [index, depth] : walk_tree(profile_)) {
    for (; path.size() > depth; path.pop_back()) --times_on_path[path.back()];
    const Profile::Node& node = profile_.tree[index];
    path.push_back(node.function);
    Profile::Counts& counts = profile_.functions[node.function].counts;
    counts.self += node.counts.self;
    if (times_on_path[node.function]++ != 0) continue;
    counts.total += node.counts.total;
    counts.count += node.counts.count;
  }
}

Profile StackCounter::finish() && {
  for (size_t index = profile_.tree.size() - 1; index != 0; --index)
    profile_.tree[profile_.tree[index].parent].counts.count += profile_.tree[index].counts.count;
  add_up_totals(profile_);
  drop_empty_nodes();
  add_up_functions();
  return std::move(profile_);
}

}  // namespace weft::analysis
