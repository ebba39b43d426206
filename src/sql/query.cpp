#include "sql/query.hpp"

#include <fmt/core.h>

#include <deque>
#include <set>

#include "base/error.hpp"
#include "base/names.hpp"
#include "base/text.hpp"
#include "present/text/escapes.hpp"
#include "sql/cells.hpp"
#include "sql/percentiles.hpp"
#include "sql/virtual_table.hpp"

namespace weft::sql {
namespace {

struct TableName {
  std::string in_sql, in_catalog;
};

/// A name that SQLite would take for an earlier one gets an underscore after it.
std::vector<TableName> table_names(const tables::Catalog& catalog) {
  std::vector<TableName> names;
  std::set<std::string> taken;
  for (const std::string& name : catalog.names()) {
    std::string& own = names.emplace_back(TableName{name, name}).in_sql;
    std::ranges::replace(own, '\0', '_');
    while (!taken.insert(folded_name(own)).second) own += '_';
  }
  return names;
}

/// Adds the events' names without their systems, where those are unique.
void add_short_names(std::vector<TableName>& names) {
  const auto short_name = [](const TableName& name) { return name.in_sql.substr(name.in_sql.find(':') + 1); };
  std::map<std::string, size_t> counts;
  for (const TableName& name : names) ++counts[folded_name(short_name(name))];
  for (size_t index = 0, count = names.size(); index < count; ++index) {
    const std::string name = short_name(names[index]);
    if (name != names[index].in_sql && name.find(':') == std::string::npos && counts[folded_name(name)] == 1)
      names.push_back({name, names[index].in_catalog});
  }
}

class Database {
 public:
  explicit Database(tables::Catalog& catalog) : names_(table_names(catalog)) {
    // Otherwise a misspelt name in double quotes would be taken for a string.
    ::sqlite3_db_config(connection_.get(), SQLITE_DBCONFIG_DQS_DML, 0, nullptr);
    execute(connection_.get(), "pragma threads = 2");
    add_percentiles(connection_.get());
    add_short_names(names_);
    for (const TableName& name : names_)
      add_virtual_table(connection_.get(), name.in_sql,
                        bindings_.emplace_back(TableBinding{catalog, name.in_catalog, failure_}));
  }

  /// Takes the first statement from `text`. Null if that has only spaces and comments.
  Statement take_statement(std::string_view& text) {
    sqlite3_stmt* statement = nullptr;
    const char* rest = nullptr;
    check_status(::sqlite3_prepare_v2(connection_.get(), text.data(), static_cast<int>(text.size()),
                                      &statement, &rest));
    text.remove_prefix(rest - text.data());
    return Statement(statement);
  }

  bool step(const Statement& statement) {
    return check_status(::sqlite3_step(statement.get())) == SQLITE_ROW;
  }

 private:
  int check_status(int status) {
    if (failure_) std::rethrow_exception(failure_);
    if (status != SQLITE_ERROR) return check(connection_.get(), status);
    const std::string cause = ::sqlite3_errmsg(connection_.get());
    throw Error(EINVAL, "the query failed", cause, remedy_for(cause));
  }

  std::string remedy_for(std::string_view cause) const {
    constexpr const char* listing = "'weft query --tables' lists the tables and their columns";
    if (cause.starts_with("no such column"))
      return fmt::format("{}; a string goes in single quotes", listing);
    if (cause.starts_with("near \":")) return "put the name of an event in double quotes";
    if (!take_prefix(cause, "no such table: ")) return fmt::format("{}, and --help has examples", listing);
    std::vector<std::string> names(names_.size());
    std::ranges::transform(names_, names.begin(), &TableName::in_sql);
    const std::string suggestion = suggest_names(cause, names);
    return suggestion.empty() ? listing : suggestion;
  }

  std::vector<TableName> names_;
  std::exception_ptr failure_;
  std::deque<TableBinding> bindings_;
  Connection connection_ = open_scratch_database();
};

/// A blob is given in hexadecimal, which is written to `digits`.
Value result_cell(sqlite3_stmt* statement, int column, bool is_natural, std::string& digits) {
  switch (::sqlite3_column_type(statement, column)) {
    case SQLITE_INTEGER:
      return Value::number(is_natural ? Kind::unsigned_integer : Kind::signed_integer,
                           ::sqlite3_column_int64(statement, column));
    case SQLITE_FLOAT:
      return Value::number(Kind::real, std::bit_cast<uint64_t>(::sqlite3_column_double(statement, column)));
    case SQLITE_TEXT: {
      const auto* const text = reinterpret_cast<const char*>(::sqlite3_column_text(statement, column));
      return Value::string({text, static_cast<size_t>(::sqlite3_column_bytes(statement, column))});
    }
    case SQLITE_BLOB: {
      const auto* const bytes = static_cast<const uint8_t*>(::sqlite3_column_blob(statement, column));
      digits.clear();
      for (const uint8_t byte : std::span(bytes, ::sqlite3_column_bytes(statement, column)))
        digits += fmt::format("{:02x}", byte);
      return Value::string(digits);
    }
    default:
      return {};
  }
}

void print_result(Database& database, const Statement& statement, ResultFormat format,
                  present::Output& output) {
  // A query that fails at once prints no heading.
  bool has_row = database.step(statement);
  const int count = ::sqlite3_column_count(statement.get());
  if (count == 0) return;
  std::vector<std::string> names, digits(count);
  std::vector<bool> is_natural;
  for (int column = 0; column < count; ++column) {
    names.emplace_back(::sqlite3_column_name(statement.get(), column));
    const char* const type = ::sqlite3_column_decltype(statement.get(), column);
    is_natural.push_back(type != nullptr && type == natural_type);
  }
  const std::unique_ptr<ResultPrinter> printer = make_result_printer(format, names, output);
  for (std::vector<Value> cells(count); has_row; has_row = database.step(statement)) {
    for (int column = 0; column < count; ++column)
      cells[column] = result_cell(statement.get(), column, is_natural[column], digits[column]);
    printer->print(cells);
  }
  printer->finish();
}

}  // namespace

void run_query(tables::Catalog& catalog, std::string_view statements, ResultFormat format,
               present::Output& output) {
  Database database(catalog);
  bool is_empty = true;
  while (!statements.empty()) {
    const Statement statement = database.take_statement(statements);
    if (statement) print_result(database, statement, format, output);
    is_empty = is_empty && !statement;
  }
  if (is_empty)
    throw Error(EINVAL, "the query is empty", {}, "try: weft query 'select * from events limit 10'");
}

void print_tables(tables::Catalog& catalog, ResultFormat format, present::Output& output) {
  const std::unique_ptr<ResultPrinter> printer =
      format != ResultFormat::text
          ? make_result_printer(format, {"table", "column", "type", "hidden"}, output)
          : nullptr;
  for (const TableName& name : table_names(catalog)) {
    const tables::Table& table = catalog.table(name.in_catalog);
    const std::vector<std::string> names = column_names(table);
    std::string line = name.in_sql + '(';
    for (size_t place = 0; place < names.size(); ++place) {
      const std::string_view type = type_name(table.columns[place].form);
      const bool is_hidden = table.columns[place].shown == tables::Column::Shown::if_named;
      if (printer)
        printer->print({{Value::string(name.in_sql), Value::string(names[place]), Value::string(type),
                         tables::boolean_cell(is_hidden)}});
      line += fmt::format("{}{}{}{}{}", place != 0 ? ", " : "", names[place], type.empty() ? "" : " ", type,
                          is_hidden ? " HIDDEN" : "");
    }
    if (!printer) output.put_line(present::plain(line + ')'));
  }
}

}  // namespace weft::sql
