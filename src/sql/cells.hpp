#pragma once

// A table's columns and cells, as SQLite has them.

#include "present/text/output.hpp"
#include "sql/sqlite.hpp"
#include "tables/table.hpp"

namespace weft::sql {

/// SQLite's integers have a sign, so one of 2^63 or more is negative there. Its type says how to print it.
constexpr std::string_view natural_type = "UNSIGNED INTEGER";

/// Empty for Form::mixed, whose cells keep their own types.
std::string_view type_name(tables::Form form);
bool is_integer_form(tables::Form form);

/// The columns' names, with an underscore after any that SQLite would take for an earlier one.
std::vector<std::string> column_names(const tables::Table& table);

/// A row's `rowid`. SQLite uses it to tell whether two scans have given the same row, for an OR or an outer
/// join. Rows that are equal in every column that a query uses fare alike there, so it is a hash of those.
int64_t row_identity(tables::Rows& rows, const tables::Table& table, std::span<const size_t> wanted,
                     present::Output& scratch);

// An array or a structure becomes JSON, which is written to `scratch`.
void set_result(sqlite3_context* context, const Value& cell, tables::Form form, present::Output& scratch);
void bind_cell(sqlite3_stmt* statement, int place, const Value& cell, tables::Form form,
               present::Output& scratch);

}  // namespace weft::sql
