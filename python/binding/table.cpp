#include "binding/table.hpp"

namespace weft::python {

std::vector<Column> read_table(const tables::Table& table,
                               const std::optional<std::vector<std::string>>& names, Converter& converter) {
  const std::vector<size_t> wanted = table.pick(names);
  std::vector<Column> columns;
  columns.reserve(wanted.size());
  std::vector<Column*> by_place(table.columns.size());
  for (const size_t place : wanted) {
    const tables::Column& described = table.columns[place];
    by_place[place] = &columns.emplace_back(described.name, described.form, columns.size());
  }
  size_t row = 0;
  for (const std::unique_ptr<tables::Rows> rows = table.scan({wanted}); rows->next(); ++row) {
    for (const size_t place : rows->filled()) {
      Column& column = *by_place[place];
      const Value cell = rows->cell(place);
      if (!cell.has_value()) continue;
      column.form == tables::Form::frames ? column.put_object(row, converter.frames(rows->frames(place)))
                                          : column.put(row, cell);
    }
  }
  std::vector<Column> kept;
  for (const size_t place : wanted) {
    Column& column = *by_place[place];
    if (!names && column.is_empty() && table.columns[place].shown == tables::Column::Shown::if_filled)
      continue;
    column.finish(row);
    kept.push_back(std::move(column));
  }
  return kept;
}

}  // namespace weft::python
