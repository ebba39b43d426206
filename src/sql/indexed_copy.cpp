#include "sql/indexed_copy.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "sql/cells.hpp"

namespace weft::sql {
namespace {

bool is_looked_up(const Comparison& comparison) { return !comparison.is_list; }

const char* sign_of(int operation) {
  switch (operation) {
    case SQLITE_INDEX_CONSTRAINT_EQ:
      return "=";
    case SQLITE_INDEX_CONSTRAINT_GT:
    case SQLITE_INDEX_CONSTRAINT_GE:
      return ">=";
    default:
      return "<=";
  }
}

}  // namespace

IndexedCopy::IndexedCopy(const tables::Table& table, const Plan& plan, sqlite3_value** values)
    : table_(table), plan_(plan) {
  copy_rows(values);
  make_index();
}

void IndexedCopy::copy_rows(sqlite3_value** values) {
  std::string names = "identity", places = "?";
  for (const size_t column : plan_.wanted) {
    names += fmt::format(", c{} {}", column, type_name(table_.columns[column].form));
    places += ", ?";
  }
  execute(connection_.get(), fmt::format("begin; create table copy({})", names));
  const Statement insert = prepare(connection_.get(), fmt::format("insert into copy values({})", places));
  present::Output scratch;
  for (const auto rows = table_.scan(plan_.scan(table_, values, true)); rows->next();) {
    int place = 1;
    ::sqlite3_bind_int64(insert.get(), place, row_identity(*rows, table_, plan_.wanted, scratch));
    for (const size_t column : plan_.wanted)
      bind_cell(insert.get(), ++place, rows->cell(column), table_.columns[column].form, scratch);
    check(connection_.get(), ::sqlite3_step(insert.get()));
    ::sqlite3_reset(insert.get());
  }
}

void IndexedCopy::make_index() {
  std::string equal, ranged;
  for (const Comparison& comparison : plan_.comparisons) {
    if (!is_looked_up(comparison) || comparison.is_constant) continue;
    (comparison.operation == SQLITE_INDEX_CONSTRAINT_EQ ? equal : ranged) +=
        fmt::format(",c{}", comparison.column);
  }
  if (const std::string key = equal + ranged; !key.empty())
    execute(connection_.get(), fmt::format("create index by_key on copy({})", key.substr(1)));
}

void IndexedCopy::look_up(sqlite3_value** values, Statement& statement) const {
  std::string text = "select * from copy where 1";
  std::vector<sqlite3_value*> bound;
  for (const Comparison& comparison : plan_.comparisons) {
    sqlite3_value* const value = *values++;
    const tables::Form form = table_.columns[comparison.column].form;
    // How a number compares with a column of text depends on where the number came from.
    if (!is_looked_up(comparison) ||
        !(is_integer_form(form) || fits(form, value) || ::sqlite3_value_type(value) == SQLITE_NULL))
      continue;
    text += fmt::format(" and c{} {} ?", comparison.column, sign_of(comparison.operation));
    bound.push_back(value);
  }
  if (!statement || ::sqlite3_db_handle(statement.get()) != connection_.get() ||
      text != ::sqlite3_sql(statement.get()))
    statement = prepare(connection_.get(), text);
  ::sqlite3_reset(statement.get());
  int place = 0;
  for (const sqlite3_value* const value : bound)
    check(connection_.get(), ::sqlite3_bind_value(statement.get(), ++place, value));
}

int IndexedCopy::place_of(size_t column) const {
  return static_cast<int>(std::ranges::lower_bound(plan_.wanted, column) - plan_.wanted.begin()) + 1;
}

}  // namespace weft::sql
