#pragma once

// How one use of a table in a query is to be read. SQLite tests every condition again, so a plan only has to
// keep every row that can pass.

#include "sql/sqlite.hpp"
#include "tables/table.hpp"

namespace weft::sql {

/// A comparison of a column with a value, which SQLite gives at the start of each scan.
struct Comparison {
  size_t column = 0;
  int operation = SQLITE_INDEX_CONSTRAINT_EQ;
  bool is_list = false;      ///< The value is the whole list of an IN.
  bool is_constant = false;  ///< Otherwise it may come from another table's row.
};

struct Plan {
  std::vector<size_t> wanted;
  std::vector<Comparison> comparisons;

  /// Answers SQLite's question about one way of using the table.
  static Plan make(const tables::Table& table, sqlite3_index_info& question);

  /// `values` has one for each comparison.
  tables::Scan scan(const tables::Table& table, sqlite3_value** values, bool takes_only_constants) const;
  /// Whether each scan is of a range of time that the table can seek to.
  bool seeks(const tables::Table& table) const;
};

/// Whether the value is of the column's own type, so that comparing them converts neither.
bool fits(tables::Form form, sqlite3_value* value);

}  // namespace weft::sql
