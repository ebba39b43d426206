#pragma once

#include "replay/log.hpp"

namespace weft::analysis {

/// Exact counts of where the instructions of some calls went.
struct InstructionProfile {
  struct Counts {
    uint64_t calls = 0;
    uint64_t self = 0;
    uint64_t total = 0;  ///< With what it calls or tail-calls. A recursion counts once.
  };
  /// The same in every process. Code that has no name is divided by the addresses that are called.
  struct Function {
    std::string name;  ///< Or "libz.so.1+0x3f10".
    std::string module;
    Counts counts;
  };
  /// A function, reached by one chain of calls.
  struct Node {
    uint32_t function = 0;
    uint32_t parent = 0;  ///< An earlier node.
    Counts counts;
  };
  struct BlockCounts {
    uint64_t executed = 0;
    uint64_t taken = 0;     ///< How often what came next was not what follows it.
    uint32_t function = 0;  ///< That it was last counted in.
  };

  uint64_t instructions = 0;
  uint64_t gaps = 0;
  std::vector<Function> functions;
  /// Node 0 stands for no function, and is the parent of the traced one.
  std::vector<Node> tree = {{}};
  /// Whether there were too many chains of calls, so that further ones were counted in their callers.
  bool is_tree_cut = false;
  std::vector<BlockCounts> blocks;  ///< As in the log's code.
};

InstructionProfile profile_instructions(replay::Log& log, std::span<const TracedCall> calls);

/// The tree's nodes with their depths, each before its children, and those largest first.
std::vector<std::pair<uint32_t, uint32_t>> walk_tree(const InstructionProfile& profile);

/// "parse+0x1c", or without a symbol "libz.so.1+0x3f10".
std::string describe_place(std::string_view symbol, std::string_view module, uint64_t offset);

}  // namespace weft::analysis
