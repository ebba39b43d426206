#pragma once

#include <weft/reader.hpp>

#include "analysis/explain/division.hpp"

namespace weft::analysis {

/// The processes of a command that weft launched.
class ProcessTree {
 public:
  static constexpr std::string_view span_name = "process:command";
  static constexpr size_t max_processes = 1 << 20;

  struct Node {
    ProcessTimes times;
    size_t parent = 0;
    std::vector<size_t> children;  ///< As they started.
    bool has_ended = false;        ///< Otherwise its `end_ns` is the end of the trace.
  };

  /// Whether the traces may hold one.
  static bool is_recorded(const Reader& reader);
  /// Empty unless the reader's range of time has the command's start.
  static std::optional<ProcessTree> read(const Reader& reader);

  /// The command's own process is the first, and the others follow as they started.
  std::vector<Node> nodes;
  std::string command;  ///< As it was launched, whatever that process has run since.
};

}  // namespace weft::analysis
