#pragma once

// The inner table of a join is scanned once for each outer row, and SQLite makes no index of its own on a
// virtual table. So from its second scan on, such a table is served from a copy of the columns that the query
// uses, with an index on those that it compares. The copy is in a temporary file.

#include "sql/plan.hpp"

namespace weft::sql {

class IndexedCopy {
 public:
  /// The table and the plan must outlive it.
  IndexedCopy(const tables::Table& table, const Plan& plan, sqlite3_value** values);

  /// Starts `statement` on the rows that may match. A statement that it has started before is used again.
  void look_up(sqlite3_value** values, Statement& statement) const;
  /// Where a wanted column is in those rows. The first is its row_identity().
  int place_of(size_t column) const;

 private:
  void copy_rows(sqlite3_value** values);
  void make_index();

  const tables::Table& table_;
  const Plan& plan_;
  Connection connection_ = open_scratch_database();
};

}  // namespace weft::sql
