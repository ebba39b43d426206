#pragma once

#include "binding/column.hpp"
#include "binding/converter.hpp"
#include "tables/source.hpp"

namespace weft::python {

/// Reads a whole table, or its named columns, into memory for NumPy. Without `table`, that is the selected
/// events. Throws Error for a name that is no table or column.
std::vector<Column> read_table(Reader& reader, const tables::Options& options,
                               const std::optional<std::string>& table,
                               const std::optional<std::vector<std::string>>& names, Converter& converter);

}  // namespace weft::python
