#include "sql/virtual_table.hpp"

#include <fmt/core.h>

#include <deque>

#include "sql/cells.hpp"
#include "sql/indexed_copy.hpp"

namespace weft::sql {
namespace {

/// After this many scans of a join's inner table, a copy is taken to be cheaper than further seeks.
constexpr size_t max_seeks = 500;

/// A plan, and what has come of it.
struct TableUse {
  Plan plan;
  size_t scan_count = 0;
  std::optional<IndexedCopy> copy = {};
};

struct VirtualTable : sqlite3_vtab {
  TableBinding& binding;
  const tables::Table& table;
  std::deque<TableUse> uses = {};  ///< By SQLite's idxNum.
};

class TableCursor : public sqlite3_vtab_cursor {
 public:
  explicit TableCursor(VirtualTable& table) : sqlite3_vtab_cursor{}, owner(table) {}

  void start(TableUse& use, sqlite3_value** values) {
    rows_.reset();
    use_ = &use;
    if (!use.copy && use.scan_count++ >= (use.plan.seeks(owner.table) ? max_seeks : 1))
      use.copy.emplace(owner.table, use.plan, values);
    if (use.copy) {
      use.copy->look_up(values, copied_rows_);
    } else {
      rows_ = owner.table.scan(use.plan.scan(owner.table, values, false));
    }
    next();
  }

  void next() {
    is_at_end = rows_ ? !rows_->next()
                      : check(::sqlite3_db_handle(copied_rows_.get()), ::sqlite3_step(copied_rows_.get())) !=
                            SQLITE_ROW;
  }

  void give(sqlite3_context* context, size_t column) {
    if (rows_) return set_result(context, rows_->cell(column), owner.table.columns[column].form, scratch_);
    ::sqlite3_result_value(context, ::sqlite3_column_value(copied_rows_.get(), use_->copy->place_of(column)));
  }

  int64_t identity() {
    return rows_ ? row_identity(*rows_, owner.table, use_->plan.wanted, scratch_)
                 : ::sqlite3_column_int64(copied_rows_.get(), 0);
  }

  VirtualTable& owner;
  bool is_at_end = true;

 private:
  std::unique_ptr<tables::Rows> rows_;
  const TableUse* use_ = nullptr;
  Statement copied_rows_;
  present::Output scratch_;
};

int guarded(TableBinding& binding, const auto& work) {
  try {
    work();
    return SQLITE_OK;
  } catch (...) {
    binding.failure = std::current_exception();
    return SQLITE_ERROR;
  }
}

int with_cursor(sqlite3_vtab_cursor* handle, const auto& work) {
  auto& cursor = *static_cast<TableCursor*>(handle);
  return guarded(cursor.owner.binding, [&] { work(cursor); });
}

std::string declaration_of(const tables::Table& table) {
  std::string columns;
  const std::vector<std::string> names = column_names(table);
  for (size_t place = 0; place < names.size(); ++place) {
    const tables::Column& column = table.columns[place];
    columns +=
        fmt::format("{}{} {}{}", place != 0 ? ", " : "", quoted_name(names[place]), type_name(column.form),
                    column.shown == tables::Column::Shown::if_named ? " HIDDEN" : "");
  }
  return fmt::format("create table x({})", columns);
}

int connect_table(sqlite3* connection, void* data, int /*count*/, const char* const* /*words*/,
                  sqlite3_vtab** made, char** /*error*/) {
  auto& binding = *static_cast<TableBinding*>(data);
  return guarded(binding, [&] {
    const tables::Table& table = binding.catalog.table(binding.name);
    check(connection, ::sqlite3_declare_vtab(connection, declaration_of(table).c_str()));
    *made = new VirtualTable{{}, binding, table};
  });
}

int plan_scan(sqlite3_vtab* handle, sqlite3_index_info* question) {
  auto& table = *static_cast<VirtualTable*>(handle);
  return guarded(table.binding, [&] {
    question->idxNum = static_cast<int>(table.uses.size());
    table.uses.push_back({Plan::make(table.table, *question)});
  });
}

constexpr sqlite3_module table_module = {
    .xConnect = connect_table,
    .xBestIndex = plan_scan,
    .xDisconnect =
        [](sqlite3_vtab* handle) {
          delete static_cast<VirtualTable*>(handle);
          return SQLITE_OK;
        },
    .xOpen =
        [](sqlite3_vtab* handle, sqlite3_vtab_cursor** made) {
          auto& table = *static_cast<VirtualTable*>(handle);
          return guarded(table.binding, [&] { *made = new TableCursor(table); });
        },
    .xClose =
        [](sqlite3_vtab_cursor* handle) {
          delete static_cast<TableCursor*>(handle);
          return SQLITE_OK;
        },
    .xFilter =
        [](sqlite3_vtab_cursor* handle, int use, const char*, int, sqlite3_value** values) {
          return with_cursor(handle,
                             [&](TableCursor& cursor) { cursor.start(cursor.owner.uses[use], values); });
        },
    .xNext =
        [](sqlite3_vtab_cursor* handle) {
          return with_cursor(handle, [](TableCursor& cursor) { cursor.next(); });
        },
    .xEof = [](sqlite3_vtab_cursor* handle) { return static_cast<TableCursor*>(handle)->is_at_end ? 1 : 0; },
    .xColumn =
        [](sqlite3_vtab_cursor* handle, sqlite3_context* context, int column) {
          return with_cursor(handle, [&](TableCursor& cursor) { cursor.give(context, column); });
        },
    .xRowid =
        [](sqlite3_vtab_cursor* handle, sqlite3_int64* identity) {
          return with_cursor(handle, [&](TableCursor& cursor) { *identity = cursor.identity(); });
        },
};

}  // namespace

void add_virtual_table(sqlite3* connection, const std::string& name, TableBinding& binding) {
  check(connection, ::sqlite3_create_module(connection, name.c_str(), &table_module, &binding));
}

}  // namespace weft::sql
