#include "analysis/instructions/profile.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <unordered_map>

#include "replay/cursor.hpp"
#include "symbols/binary.hpp"

namespace weft::analysis {
namespace {

using replay::Block;
using replay::Ending;
using replay::FunctionId;

constexpr size_t max_nodes = 500'000;
constexpr uint32_t none = UINT32_MAX;

/// Code that only passes a call on. What it jumps to takes its place under the caller.
bool is_stub(std::string_view name) {
  return name.ends_with("@plt") || name.starts_with("_dl_runtime_resolve");
}

class Profiler {
 public:
  explicit Profiler(replay::Log& log) : log_(log), code_(log.code()), named_(code_.functions.size(), none) {
    profile_.blocks.resize(code_.blocks.size());
    for (const Block& block : code_.blocks) wholes_.push_back(code_.function_of(block).whole);
    for (const replay::Function& function : code_.functions) are_stubs_.push_back(is_stub(function.name));
  }

  void add(const TracedCall& call) {
    const Block* previous = nullptr;
    for (replay::Cursor cursor(log_, call); cursor.next();) {
      const Block* const block = cursor.block();
      if (block == nullptr) {
        if (take_marker(cursor)) previous = nullptr;
        continue;
      }
      const Ending ending = previous != nullptr ? previous->ending : Ending::none;
      if (ending == Ending::branch)
        profile_.blocks[previous - code_.blocks.data()].taken += block->address != previous->end() ? 1 : 0;
      if (cursor.depth() != top_.depth || wholes_[cursor.block_id()] != top_.whole)
        arrive(*block, cursor.depth(), ending);
      if (!cursor.is_block()) {
        take_marker(cursor);
        previous = nullptr;
        continue;
      }
      InstructionProfile::BlockCounts& counts = profile_.blocks[cursor.block_id()];
      ++counts.executed;
      counts.function = top_.function;
      profile_.instructions += block->lengths.size();
      previous = block;
      // With --until, the trace goes on in the caller.
      if (block->ending == Ending::return_ && cursor.depth() == 0) leave_all();
    }
    leave_all();
  }

  InstructionProfile finish() {
    for (size_t index = profile_.tree.size() - 1; index != 0; --index) {
      InstructionProfile::Node& node = profile_.tree[index];
      node.counts.total += node.counts.self;
      profile_.tree[node.parent].counts.total += node.counts.total;
    }
    return std::move(profile_);
  }

 private:
  /// A function that has not returned. A tail call has the depth of the function that made it.
  struct Activation {
    uint32_t depth = none;
    FunctionId whole = none;
    uint32_t function = 0;
    uint32_t node = 0;
    bool is_stub = false;
  };
  struct Activity {
    uint64_t activations = 0;
    uint64_t since = 0;
  };

  /// Returns whether the path breaks here.
  bool take_marker(const replay::Cursor& cursor) {
    if (cursor.marker() == replay::Marker::gap) {
      ++profile_.gaps;
      if (cursor.block() == nullptr) leave_all();
      return true;
    }
    if (cursor.marker() != replay::Marker::stack) return false;
    uint32_t depth = cursor.operands()[0];
    leave_below(depth);
    for (const FunctionId id : cursor.operands().subspan(1)) {
      if (id != replay::next_function) enter(++depth, id, code_.functions[id].address, false);
    }
    return true;
  }

  void arrive(const Block& block, uint32_t depth, Ending previous) {
    leave_below(depth);
    const FunctionId whole = code_.function_of(block).whole;
    if (top_.depth == depth && top_.whole == whole) return;
    const replay::Function& function = code_.functions[whole];
    const bool is_start = block.address == function.address;
    if (top_.depth != depth)
      return enter(depth, whole, block.address, is_start || previous == Ending::call || callers_.empty());

    // Functions that tail-call each other in a ring are not nested without end.
    for (size_t index = callers_.size(); index-- > 0 && callers_[index].depth == depth;) {
      if (callers_[index].whole != whole) continue;
      while (callers_.size() > index) leave();
      if (is_start) count_call();
      return;
    }
    const bool was_stub = top_.is_stub;
    if (was_stub) leave();
    enter(depth, whole, block.address, is_start || function.name.empty());
    top_.is_stub = top_.is_stub || (was_stub && function.name.empty());
  }

  uint32_t function_for(FunctionId id, uint64_t address) {
    const replay::Function& function = code_.functions[id];
    uint32_t& known = function.name.empty()
                          ? unnamed_.try_emplace(address ^ uint64_t{id} << 47, none).first->second
                          : named_[id];
    if (known != none) return known;
    const replay::Module& module = code_.modules[function.module];
    const uint64_t offset = (function.name.empty() ? address : function.address) - module.bias;
    const auto [place, is_new] = by_place_.try_emplace({module.path, function.name, offset},
                                                       static_cast<uint32_t>(profile_.functions.size()));
    if (is_new) {
      profile_.functions.push_back(
          {function.name.empty() ? describe_place({}, module.path, offset) : function.name, module.path});
      activities_.emplace_back();
    }
    return known = place->second;
  }

  uint32_t child_of(uint32_t parent, uint32_t function) {
    const uint64_t key = uint64_t{parent} << 32 | function;
    auto& [recent_key, recent_child] = recent_children_[(key * 0x9e3779b97f4a7c15) >> 52];
    if (recent_key == key && recent_child != 0) return recent_child;
    auto found = children_.find(key);
    if (found == children_.end()) {
      if (profile_.tree.size() == max_nodes) {
        profile_.is_tree_cut = true;
        return parent;
      }
      found = children_.emplace(key, profile_.tree.size()).first;
      profile_.tree.push_back({function, parent});
    }
    recent_key = key;
    return recent_child = found->second;
  }

  void settle() {
    const uint64_t count = profile_.instructions - std::exchange(settled_, profile_.instructions);
    if (count == 0) return;
    profile_.functions[top_.function].counts.self += count;
    profile_.tree[top_.node].counts.self += count;
  }

  void count_call() {
    ++profile_.functions[top_.function].counts.calls;
    if (top_.node != callers_.back().node) ++profile_.tree[top_.node].counts.calls;
  }

  void enter(uint32_t depth, FunctionId whole, uint64_t address, bool is_call) {
    settle();
    const uint32_t function = function_for(whole, address);
    callers_.push_back(top_);
    top_ = {depth, whole, function, child_of(top_.node, function), are_stubs_[whole] != 0};
    if (activities_[function].activations++ == 0) activities_[function].since = profile_.instructions;
    if (is_call) count_call();
  }

  void leave() {
    settle();
    Activity& activity = activities_[top_.function];
    if (--activity.activations == 0)
      profile_.functions[top_.function].counts.total += profile_.instructions - activity.since;
    top_ = callers_.back();
    callers_.pop_back();
  }
  void leave_below(uint32_t depth) {
    while (!callers_.empty() && top_.depth > depth) leave();
  }
  void leave_all() {
    while (!callers_.empty()) leave();
  }

  replay::Log& log_;
  const replay::Code& code_;
  InstructionProfile profile_;
  Activation top_;
  std::vector<Activation> callers_;
  std::vector<Activity> activities_;  ///< By the profile's function.
  uint64_t settled_ = 0;
  std::vector<FunctionId> wholes_;  ///< By block.
  std::vector<uint8_t> are_stubs_;
  std::vector<uint32_t> named_;
  std::unordered_map<uint64_t, uint32_t> unnamed_;
  std::map<std::tuple<std::string_view, std::string_view, uint64_t>, uint32_t> by_place_;
  std::unordered_map<uint64_t, uint32_t> children_;
  std::vector<std::pair<uint64_t, uint32_t>> recent_children_ = decltype(recent_children_)(1 << 12);
};

}  // namespace

InstructionProfile profile_instructions(replay::Log& log, std::span<const TracedCall> calls) {
  Profiler profiler(log);
  for (const TracedCall& call : calls) profiler.add(call);
  return profiler.finish();
}

std::vector<std::pair<uint32_t, uint32_t>> walk_tree(const InstructionProfile& profile) {
  std::vector<uint32_t> smallest_first(profile.tree.size() - 1);
  std::iota(smallest_first.rbegin(), smallest_first.rend(), 1);
  std::ranges::sort(smallest_first, {},
                    [&](uint32_t node) { return std::pair(profile.tree[node].counts.total, ~node); });
  std::vector<std::vector<uint32_t>> children(profile.tree.size());
  for (const uint32_t node : smallest_first) children[profile.tree[node].parent].push_back(node);

  std::vector<std::pair<uint32_t, uint32_t>> order;
  std::vector<std::pair<uint32_t, uint32_t>> waiting;
  for (const uint32_t root : children[0]) waiting.emplace_back(root, 0);
  while (!waiting.empty()) {
    const auto [node, depth] = order.emplace_back(waiting.back());
    waiting.pop_back();
    for (const uint32_t child : children[node]) waiting.emplace_back(child, depth + 1);
  }
  return order;
}

std::string describe_place(std::string_view symbol, std::string_view module, uint64_t offset) {
  if (symbol.empty()) symbol = module.empty() ? "[generated]" : symbols::base_name(module);
  return fmt::format("{}+{:#x}", symbol, offset);
}

}  // namespace weft::analysis
