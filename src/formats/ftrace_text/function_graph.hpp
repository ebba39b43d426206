#pragma once

#include "formats/ftrace_text/columns.hpp"
#include "formats/imported/importer.hpp"

namespace weft::ftrace_text {

/// Turns the lines of a drawn call graph back into ftrace:funcgraph_entry and funcgraph_exit.
class FunctionGraph {
 public:
  explicit FunctionGraph(imported::Importer& importer) : importer_(importer) {}

  /// `columns.rest` is like "+ 12.5 us |    vfs_read();", and `draft` has the line's thread, CPU and order.
  /// Returns false if it is no line of a graph.
  bool add(const Columns& columns, imported::Draft draft);

 private:
  struct Call {
    size_t depth;
    std::string function;
    int64_t begin_ns;
  };
  struct Calls {
    std::vector<Call> open;
    int64_t latest_ns = 0;
  };

  void add_event(imported::Draft& draft, bool is_entry, std::string_view function, size_t depth);

  imported::Importer& importer_;
  imported::Fields fields_;
  /// By thread. Each CPU has an idle thread of its own, and perhaps one that is not known yet.
  IdMap<Calls> calls_;
  IdMap<int64_t> untimed_ns_;  ///< By CPU, in a graph with no times.
};

}  // namespace weft::ftrace_text
