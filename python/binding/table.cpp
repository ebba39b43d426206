#include "binding/table.hpp"

#include "tables/arrow/batches.hpp"

namespace weft::python {
namespace {

// Both return the number of rows.

size_t fill_by_rows(const tables::Table& table, const std::vector<size_t>& wanted,
                    std::vector<Column>& columns, Converter& converter) {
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
  return row;
}

/// For numbers and text, which other threads can gather without Python.
size_t fill_by_batches(tables::ArrowBatches& batches, std::vector<Column>& columns) {
  size_t row = 0;
  while (const std::unique_ptr<tables::ArrowBatch> batch = batches.next()) {
    for (size_t place = 0; place < columns.size(); ++place)
      columns[place].put_array(row, *batch->array.children[place]);
    row += batch->array.length;
  }
  return row;
}

}  // namespace

std::vector<Column> read_table(Reader& reader, const tables::Options& options,
                               const std::optional<std::string>& table_name,
                               const std::optional<std::vector<std::string>>& names, Converter& converter) {
  const auto choose = [&](tables::Catalog& from) -> const tables::Table& {
    return table_name ? from.table(*table_name) : from.events_with_frames(&converter.symbolizer());
  };
  tables::Catalog catalog(reader, options);
  const tables::Table& table = choose(catalog);
  const std::vector<size_t> wanted = table.pick(names);
  std::vector<Column> columns;
  columns.reserve(wanted.size());
  bool is_plain = true;
  for (const size_t place : wanted) {
    const tables::Column& column = table.columns[place];
    columns.emplace_back(column.name, column.form, columns.size());
    is_plain &= column.form <= tables::Form::text && column.shown != tables::Column::Shown::if_filled;
  }
  size_t row_count = 0;
  if (is_plain && table.skips_quickly() && reader::is_worth_striping(reader)) {
    tables::ArrowBatches batches(reader, {choose, names, options});
    row_count = fill_by_batches(batches, columns);
  } else {
    row_count = fill_by_rows(table, wanted, columns, converter);
  }
  std::vector<Column> kept;
  for (size_t place = 0; place < columns.size(); ++place) {
    Column& column = columns[place];
    if (!names && column.is_empty() && table.columns[wanted[place]].shown == tables::Column::Shown::if_filled)
      continue;
    column.finish(row_count);
    kept.push_back(std::move(column));
  }
  return kept;
}

}  // namespace weft::python
