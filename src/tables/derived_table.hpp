#pragma once

// A table that an analysis fills, such as `spans`. It is a Pass over one group of traces, and a function for
// each column:
//
//   struct LossPass : Pass { using Pass::Pass; bool next() override; Loss loss; };
//   const Getter<LossPass> getters[] = {{"begin_ns", Form::integer, [](LossPass& pass) { return ...; }}};
//   return make_derived_table<LossPass>(source, getters);
//
// The columns `host` and `trace` are added. catalog.cpp lists the tables.

#include <functional>
#include <unordered_set>

#include "tables/source.hpp"
#include "tables/table.hpp"

namespace weft::tables {

/// What a pass is given. It outlives the pass.
struct PassInput {
  Source& source;
  const Table& table;
  const Scan& scan;
  const Source::Group& group;
  LentReader& lent;
  std::unordered_set<uint64_t>& seen;  ///< For Sharing::by_all_traces. It lasts from group to group.

  Reader& reader() const { return *lent.reader; }
  /// Whether the scan reads any of these columns.
  bool wants(std::initializer_list<std::string_view> columns) const;
  const Condition& on(std::string_view column) const;
};

class Pass {
 public:
  Pass() = default;
  Pass(const Pass&) = delete;
  virtual ~Pass() = default;

  /// Moves to the first or the next row; false at the end.
  virtual bool next() = 0;

  size_t trace = 0;  ///< That of the row, as a place among the pass's own reader's traces.
};

template <class OwnPass>
struct Getter {
  const char* name;
  Form form;
  Value (*get)(OwnPass&);
};

struct DerivedColumn {
  Column column;
  std::function<Value(Pass&)> get;
};
/// A row that several traces can share has no host and trace, unless there is only one.
enum class Sharing : uint8_t { none, by_all_traces };
using MakePass = std::unique_ptr<Pass> (*)(const PassInput&);
std::unique_ptr<Table> make_derived_table(Source& source, std::vector<DerivedColumn> columns, MakePass make,
                                          Sharing sharing);

template <class OwnPass>
std::unique_ptr<Table> make_derived_table(Source& source, std::span<const Getter<OwnPass>> getters,
                                          Sharing sharing = Sharing::none) {
  std::vector<DerivedColumn> columns;
  for (const Getter<OwnPass>& getter : getters) {
    columns.push_back({{getter.name, getter.form},
                       [get = getter.get](Pass& pass) { return get(static_cast<OwnPass&>(pass)); }});
  }
  const MakePass make = [](const PassInput& input) -> std::unique_ptr<Pass> {
    return std::make_unique<OwnPass>(input);
  };
  return make_derived_table(source, std::move(columns), make, sharing);
}

// The tables.
std::unique_ptr<Table> make_span_table(Source& source);
std::unique_ptr<Table> make_part_table(Source& source);
std::unique_ptr<Table> make_thread_table(Source& source);
std::unique_ptr<Table> make_thread_state_table(Source& source);
std::unique_ptr<Table> make_syscall_table(Source& source);
std::unique_ptr<Table> make_stack_table(Source& source);
std::unique_ptr<Table> make_frame_table(Source& source);
std::unique_ptr<Table> make_instruction_table(Source& source);
std::unique_ptr<Table> make_access_table(Source& source);

}  // namespace weft::tables
