#pragma once

#include "formats/ftrace_text/function_graph.hpp"

namespace weft::ftrace_text {

/// Gives an importer the events in ftrace's text, a line at a time.
class LineReader {
 public:
  explicit LineReader(imported::Importer& importer) : importer_(importer), graph_(importer) {}

  /// `offset` is for warnings.
  void add_line(std::string_view line, uint64_t offset);
  /// For a line that the text ends in, with no newline. It may be cut short.
  void add_last_line(std::string_view line, uint64_t offset);
  void finish();

 private:
  /// An event that is held back, as its stacks can follow it.
  struct HeldEvent {
    std::string name;
    imported::Draft draft;
    imported::Fields fields;
    bool has_kernel_stack = false, has_user_stack = false;
  };
  struct Cpu {
    HeldEvent held;
    std::optional<int64_t> latest_ns;
    bool follows_loss = false;
    std::optional<uint64_t> lost_events;
    // In function_graph's lines with no column for the thread.
    std::optional<int32_t> tid;
    std::string comm;
  };

  bool add_remark(std::string_view line);
  bool is_whole_event(std::string_view text);
  void add_graph_line(Columns columns);
  imported::Draft draft_of(const Columns& columns);
  void end_event();
  void add_event(const Columns& columns);
  std::string_view describe(std::string_view text, imported::Fields& fields);
  void add_stack(bool is_kernel, std::string_view lines, imported::Draft draft);
  void release(HeldEvent& held);

  imported::Importer& importer_;
  FunctionGraph graph_;
  imported::Fields fields_;
  IdMap<Cpu> cpus_;
  imported::TextMap<std::string> full_names_;
  imported::TextMap<size_t> fewest_fields_;  ///< By event. A last line with fewer is cut short.
  int64_t event_count_ = 0;
  /// The latest event's line, and the lines that have continued it. `columns_` points into it.
  std::string text_;
  std::optional<Columns> columns_;
  std::string continuation_, name_;
  bool has_untimed_lines_ = false;
};

}  // namespace weft::ftrace_text
