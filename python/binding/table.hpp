#pragma once

#include "binding/column.hpp"
#include "binding/converter.hpp"

namespace weft::python {

/// Reads a whole table, or its named columns, into memory for NumPy. Throws Error for a name that is no
/// column.
std::vector<Column> read_table(const tables::Table& table,
                               const std::optional<std::vector<std::string>>& names, Converter& converter);

}  // namespace weft::python
