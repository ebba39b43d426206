#include "binding/table.hpp"

namespace weft::python {

std::vector<Column> read_table(const tables::Table& table,
                               const std::optional<std::vector<std::string>>& names, Converter& converter) {
  const std::vector<size_t> wanted = table.pick(names);
  std::vector<Column> columns;
  columns.reserve(wanted.size());
  for (const size_t place : wanted)
    columns.emplace_back(table.columns[place].name, table.columns[place].form, columns.size());
  size_t row = 0;
  for (const std::unique_ptr<tables::Rows> rows = table.scan({wanted}); rows->next(); ++row) {
    const std::span<const Value> cells = rows->cells();
    for (const size_t place : rows->filled()) {
      if (!cells[place].has_value()) continue;
      Column& column = columns[place];
      column.form == tables::Form::frames
          ? column.put_object(row, converter.frames(rows->frames(wanted[place])))
          : column.put(row, cells[place]);
    }
  }
  std::vector<Column> kept;
  for (size_t place = 0; place < columns.size(); ++place) {
    Column& column = columns[place];
    if (!names && column.is_empty() && table.columns[wanted[place]].shown == tables::Column::Shown::if_filled)
      continue;
    column.finish(row);
    kept.push_back(std::move(column));
  }
  return kept;
}

}  // namespace weft::python
