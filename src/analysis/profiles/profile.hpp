#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

namespace weft::analysis {

/// Where something went, by function and by chain of calls.
struct Profile {
  enum class Subject : uint8_t {
    instructions,
    samples,  ///< In nanoseconds.
    off_cpu,  ///< In nanoseconds.
    events,   ///< Each counts 1, or the value of `weight_field`.
  };
  struct Counts {
    /// Of instructions, the calls. Otherwise the samples, waits or events that make up `total`.
    uint64_t calls = 0;
    uint64_t self = 0;
    uint64_t total = 0;  ///< With what it calls or tail-calls. A recursion counts once.
  };
  /// The same in every process.
  struct Function {
    std::string name;    ///< Or, for want of one, "libz.so.1+0x3f10" or "[libz.so.1]".
    std::string module;  ///< A path, or a name in brackets. Empty for a label, such as "[cut short]".
    Counts counts;
    std::string file;  ///< With SymbolOptions::wants_lines, each line is a function of its own.
    uint32_t line = 0;
  };
  /// A function, reached by one chain of calls.
  struct Node {
    uint32_t function = 0;
    uint32_t parent = 0;  ///< An earlier node.
    Counts counts;
  };

  uint64_t total() const { return tree[0].counts.total; }
  bool is_time() const { return subject == Subject::samples || subject == Subject::off_cpu; }

  Subject subject = Subject::instructions;
  std::string weight_field;
  std::vector<Function> functions;
  /// Node 0 stands for no function, and is the parent of the outermost ones.
  std::vector<Node> tree = {{}};
  /// Whether there were too many chains of calls, so that further ones were counted in their callers.
  bool is_tree_cut = false;
  uint64_t moved_spans = 0;  ///< Of those that it is limited to, how many ended on another thread.
};

/// By their own weight, and then by their totals.
std::vector<const Profile::Function*> hottest_functions(const Profile& profile, uint64_t limit);

/// A node, and its depth, which is 0 for the children of node 0.
using NodeAtDepth = std::pair<uint32_t, uint32_t>;

/// The tree's nodes, each before its children, and those largest first. With a `limit`, only that many of the
/// largest, which still make a tree, as no node is larger than its parent.
std::vector<NodeAtDepth> walk_tree(const Profile& profile, uint64_t limit = UINT64_MAX,
                                   uint32_t max_depth = UINT32_MAX);

/// The same profile with its tree upside down: the innermost functions first, and their callers below them.
Profile by_callers(const Profile& profile);

/// Finds the nodes of a profile's tree, and adds those that are new.
class TreeIndex {
 public:
  /// Once the tree has `max_nodes`, it is cut, and a new child is its parent.
  uint32_t child(Profile& profile, uint32_t parent, uint32_t function, size_t max_nodes = 4'000'000);

 private:
  /// Most nodes have one child, which then needs no hashing and lies next to them.
  std::vector<uint32_t> first_children_ = {0};
  std::unordered_map<uint64_t, uint32_t> later_children_;
};

/// Works out the nodes' totals from their own weights.
void add_up_totals(Profile& profile);

}  // namespace weft::analysis
