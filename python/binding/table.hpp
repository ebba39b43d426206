#pragma once

#include "binding/column.hpp"
#include "binding/converter.hpp"

namespace weft::python {

/// A row for each event, and a column for each field and context that any of the types has.
class Table {
 public:
  /// Throws Error for one of `names` that is no column. Without names, there are all.
  Table(std::span<const EventType* const> types, const std::optional<std::vector<std::string>>& names,
        bool has_many_traces, Converter& converter);

  void add(const Event& event);
  /// Leaves the table empty.
  std::vector<Column> finish();

 private:
  struct Source {
    enum What : uint8_t { field, time, name, cpu, pid, tid, comm, trace, message, stack, cut, guessed };
    What what = field;
    size_t column = 0;
    const Field* own = nullptr;
    const StackKind* stack_kind = nullptr;
  };
  /// A possible column, which the caller may not have asked for.
  struct Candidate;

  static std::vector<Candidate> candidates_for(std::span<const EventType* const> types, bool has_many_traces);
  void add_stack(const Event& event, const Source& source);

  Converter& converter_;
  std::vector<Column> columns_;
  std::vector<size_t> optional_columns_;      ///< Left out if they stay empty.
  std::vector<std::vector<Source>> sources_;  ///< By EventType::index.
  size_t row_count_ = 0;
  std::string message_;
  const StackKind* resolved_kind_ = nullptr;  ///< Which of this row's stacks is in `resolved_`.
  std::optional<Stack> resolved_;
};

}  // namespace weft::python
