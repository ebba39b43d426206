#pragma once

#include "sql/sqlite.hpp"
#include "tables/catalog.hpp"

namespace weft::sql {

/// What a virtual table is made from. It must outlive the connection.
struct TableBinding {
  tables::Catalog& catalog;
  std::string name;  ///< In the catalog.
  /// Gets what the table throws, as SQLite can pass on only a status.
  std::exception_ptr& failure;
};

/// The table is set up when a query first names it.
void add_virtual_table(sqlite3* connection, const std::string& name, TableBinding& binding);

}  // namespace weft::sql
