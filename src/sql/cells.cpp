#include "sql/cells.hpp"

#include <set>

#include "present/text/json.hpp"
#include "tables/lasting_hash.hpp"

namespace weft::sql {
namespace {

using tables::Form;

/// Calls one of the four, unless the cell is absent. Text and bytes are never at a null address, which SQLite
/// would take for NULL.
[[gnu::always_inline]] inline void give_cell(Value cell, Form form, present::Output& scratch,
                                             const auto& integer, const auto& real, const auto& text,
                                             const auto& bytes) {
  while (cell.kind() == Kind::variant) cell = cell.selected();
  if (cell.is_integer()) {
    integer(static_cast<int64_t>(cell.bits()));
  } else if (cell.kind() == Kind::string) {
    text(cell.text().empty() ? "" : cell.text());
  } else if (cell.kind() == Kind::real) {
    real(cell.as<double>());
  } else if (cell.has_value()) {
    scratch.truncate(0);
    if (form == Form::bytes) {
      for (size_t index = 0; index < cell.size(); ++index) scratch.put(static_cast<char>(cell[index].bits()));
      bytes(scratch.view());
    } else {
      present::put_json_value(scratch, cell);
      text(scratch.view());
    }
  }
}

}  // namespace

std::string_view type_name(Form form) {
  switch (form) {
    case Form::boolean:
    case Form::integer:
      return "INTEGER";
    case Form::natural:
      return natural_type;
    case Form::real:
      return "REAL";
    case Form::text:
    case Form::compound:
      return "TEXT";
    case Form::bytes:
      return "BLOB";
    default:
      return "";
  }
}

bool is_integer_form(Form form) {
  return form == Form::boolean || form == Form::integer || form == Form::natural;
}

std::vector<std::string> column_names(const tables::Table& table) {
  std::vector<std::string> names;
  std::set<std::string> taken;
  for (const tables::Column& column : table.columns) {
    std::string& name = names.emplace_back(column.name);
    while (!taken.insert(folded_name(name)).second) name += '_';
  }
  return names;
}

int64_t row_identity(tables::Rows& rows, const tables::Table& table, std::span<const size_t> wanted,
                     present::Output& scratch) {
  tables::LastingHash hash;
  for (const size_t column : wanted) {
    const Value cell = rows.cell(column);
    const auto add = [&](auto part) { hash.add(part); };
    hash.add(static_cast<uint64_t>(cell.kind()));
    give_cell(
        cell, table.columns[column].form, scratch, add,
        [&](double number) { add(std::bit_cast<uint64_t>(number)); }, add, add);
  }
  return hash.id();
}

void set_result(sqlite3_context* context, const Value& cell, Form form, present::Output& scratch) {
  give_cell(
      cell, form, scratch, [&](int64_t number) { ::sqlite3_result_int64(context, number); },
      [&](double number) { ::sqlite3_result_double(context, number); },
      [&](std::string_view text) {
        ::sqlite3_result_text64(context, text.data(), text.size(), SQLITE_TRANSIENT, SQLITE_UTF8);
      },
      [&](std::string_view bytes) {
        ::sqlite3_result_blob64(context, bytes.data(), bytes.size(), SQLITE_TRANSIENT);
      });
}

void bind_cell(sqlite3_stmt* statement, int place, const Value& cell, Form form, present::Output& scratch) {
  int status = ::sqlite3_bind_null(statement, place);
  give_cell(
      cell, form, scratch, [&](int64_t number) { status = ::sqlite3_bind_int64(statement, place, number); },
      [&](double number) { status = ::sqlite3_bind_double(statement, place, number); },
      [&](std::string_view text) {
        status =
            ::sqlite3_bind_text64(statement, place, text.data(), text.size(), SQLITE_TRANSIENT, SQLITE_UTF8);
      },
      [&](std::string_view bytes) {
        status = ::sqlite3_bind_blob64(statement, place, bytes.data(), bytes.size(), SQLITE_TRANSIENT);
      });
  check(::sqlite3_db_handle(statement), status);
}

}  // namespace weft::sql
