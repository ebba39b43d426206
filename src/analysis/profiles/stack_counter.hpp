#pragma once

#include <array>
#include <map>

#include <weft/stack.hpp>

#include "analysis/profiles/call_tree.hpp"
#include "analysis/profiles/stack_request.hpp"

namespace weft::analysis {

/// Remembers where in a profile the stacks of recent events belong, so that they are not named again.
class RecentStacks {
 public:
  /// 0 if it is not known, and then to be set. `mapping_changes` is the Symbolizer's.
  uint32_t& node_of(uint32_t parent, const Event& event, uint32_t mapping_changes);

 private:
  std::unordered_map<std::string, uint32_t> nodes_;
  std::string key_;
};

/// Adds up stacks, in memory that grows only with the number of different ones.
///
///   counter.count(counter.below(StackCounter::root, event), 1);
class StackCounter {
 public:
  /// An index into Profile::tree, which stands for a chain of calls.
  using Node = uint32_t;
  static constexpr Node root = 0;
  /// Orders events: by time, then CPU, then position in the stream.
  using Moment = std::tuple<int64_t, int32_t, uint64_t>;
  static constexpr Moment never = {INT64_MAX, INT32_MAX, UINT64_MAX};

  /// The symbolizer must outlive this.
  StackCounter(Symbolizer& symbolizer, Profile::Subject subject, const StackRequest& request);

  // Each of these finds or adds the nodes below `parent`, and returns the innermost.

  /// A frame that is no function, such as a thread's name.
  Node below(Node parent, std::string_view label);
  /// The event's user stack, and then the kernel's.
  Node below(Node parent, const Event& event);
  /// The frames must be the symbolizer's.
  Node below(Node parent, Stack user, Stack kernel);
  Node thread_named(std::string_view comm) { return below(root, comm.empty() ? "[unnamed]" : comm); }

  void count(Node node, uint64_t weight) {
    ++profile_.tree[node].counts.count;
    add_weight(node, weight);
  }
  /// Adds to the weight without adding to the count.
  void add_weight(Node node, uint64_t weight) {
    // Whatever the trace holds, no sum overflows.
    weight = std::min(weight, UINT64_MAX - total_);
    total_ += weight;
    profile_.tree[node].counts.self += weight;
  }

  uint32_t mapping_changes(const Event& event) {
    return symbolizer_.mapping_changes(event.trace(), event.pid().value_or(0), event.time_ns());
  }
  /// Numbers the nodes and functions as if the stacks had come in time order, since their numbers break ties.
  /// `first` is by node, and `never` where nothing was counted. Only finish() may follow.
  void order_by_time(std::vector<Moment> first);

  /// Nodes at or below which nothing was counted are left out.
  Profile finish() &&;

 private:
  /// The symbolizer's texts stay where they are, so their addresses tell most frames apart quickly.
  using FrameKey = std::array<uint64_t, 4>;
  struct FrameHash {
    size_t operator()(const FrameKey& key) const;
  };

  uint32_t function_of(const Frame& frame, bool is_innermost);
  uint32_t function_named(std::string name, std::string_view module = {}, std::string_view file = {},
                          uint32_t line = 0);
  void drop_empty_nodes();
  void add_up_functions();

  Symbolizer& symbolizer_;
  Frames kept_frames_;
  bool wants_lines_;
  Profile profile_;
  uint64_t total_ = 0;
  TreeIndex index_;
  std::map<std::tuple<std::string, std::string, std::string, uint32_t>, uint32_t> functions_;
  std::map<std::string, uint32_t, std::less<>> labels_;
  std::unordered_map<FrameKey, uint32_t, FrameHash> frames_;
};

}  // namespace weft::analysis
