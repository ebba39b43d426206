#pragma once

// SQL over a catalog's tables, which SQLite sees as virtual tables.

#include "sql/result_printer.hpp"
#include "tables/catalog.hpp"

namespace weft::sql {

/// Runs each statement, and prints the rows of those that have a result. Throws Error.
void run_query(tables::Catalog& catalog, std::string_view statements, ResultFormat format,
               present::Output& output);

/// Prints every table's name and columns.
void print_tables(tables::Catalog& catalog, ResultFormat format, present::Output& output);

}  // namespace weft::sql
