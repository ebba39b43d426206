#include "sql/plan.hpp"

#include <algorithm>
#include <cmath>

#include "sql/cells.hpp"

namespace weft::sql {
namespace {

bool is_lower_bound(int operation) {
  return operation == SQLITE_INDEX_CONSTRAINT_GT || operation == SQLITE_INDEX_CONSTRAINT_GE;
}
bool is_upper_bound(int operation) {
  return operation == SQLITE_INDEX_CONSTRAINT_LT || operation == SQLITE_INDEX_CONSTRAINT_LE;
}

/// The value of an equality or the items of a list, less any NULL. Empty if one does not fit the column.
template <class Item>
std::optional<std::vector<Item>> items_of(sqlite3_value* value, bool is_list, tables::Form form) {
  std::vector<Item> items;
  sqlite3_value* item = value;
  int status = is_list ? ::sqlite3_vtab_in_first(value, &item) : SQLITE_OK;
  for (; status == SQLITE_OK; status = is_list ? ::sqlite3_vtab_in_next(value, &item) : SQLITE_DONE) {
    if (::sqlite3_value_type(item) == SQLITE_NULL) continue;
    if (!fits(form, item)) return std::nullopt;
    if constexpr (std::is_same_v<Item, int64_t>) {
      items.push_back(::sqlite3_value_int64(item));
    } else {
      const auto* const text = reinterpret_cast<const char*>(::sqlite3_value_text(item));
      if (text == nullptr) throw std::bad_alloc();
      items.emplace_back(text, ::sqlite3_value_bytes(item));
    }
  }
  if (status != SQLITE_DONE) return std::nullopt;
  std::ranges::sort(items);
  return items;
}

/// Whether a bound is included is left to SQLite.
void add_bound(tables::Condition& condition, int operation, sqlite3_value* value) {
  int64_t bound = 0;
  if (::sqlite3_value_type(value) == SQLITE_INTEGER) {
    bound = ::sqlite3_value_int64(value);
  } else if (::sqlite3_value_type(value) == SQLITE_FLOAT &&
             std::abs(::sqlite3_value_double(value)) < 0x1p63) {
    // No integer lies between a number and its whole part.
    bound = static_cast<int64_t>(::sqlite3_value_double(value));
  } else {
    return;
  }
  if (!is_upper_bound(operation)) condition.least = std::max(condition.least, bound);
  if (!is_lower_bound(operation)) condition.most = std::min(condition.most, bound);
}

}  // namespace

bool fits(tables::Form form, sqlite3_value* value) {
  return ::sqlite3_value_type(value) == (is_integer_form(form) ? SQLITE_INTEGER : SQLITE_TEXT);
}

Plan Plan::make(const tables::Table& table, sqlite3_index_info& question) {
  Plan plan;
  for (size_t column = 0; column < table.columns.size(); ++column) {
    if ((question.colUsed >> std::min<size_t>(column, 63) & 1) != 0) plan.wanted.push_back(column);
  }
  double rows = 1e6;
  for (int index = 0; index < question.nConstraint; ++index) {
    const auto& constraint = question.aConstraint[index];
    const bool is_equality = constraint.op == SQLITE_INDEX_CONSTRAINT_EQ;
    if (constraint.usable == 0 || constraint.iColumn < 0 ||
        (!is_equality && !is_lower_bound(constraint.op) && !is_upper_bound(constraint.op)))
      continue;
    const tables::Form form = table.columns[constraint.iColumn].form;
    const bool is_exact_text = form == tables::Form::text && is_equality &&
                               ::sqlite3_stricmp(::sqlite3_vtab_collation(&question, index), "binary") == 0;
    if (!is_integer_form(form) && !is_exact_text) continue;
    sqlite3_value* known = nullptr;
    const Comparison& added = plan.comparisons.emplace_back(Comparison{
        static_cast<size_t>(constraint.iColumn), constraint.op, ::sqlite3_vtab_in(&question, index, 1) != 0,
        ::sqlite3_vtab_rhs_value(&question, index, &known) == SQLITE_OK});
    question.aConstraintUsage[index].argvIndex = static_cast<int>(plan.comparisons.size());
    // A join on a column is worth most, as the rows are then looked up in an index.
    // Two scans that each have a constant cost more than one that has none.
    rows /= added.is_constant || added.is_list ? 1.5 : is_equality ? 10'000 : 30;
  }
  question.estimatedCost = rows + 10;
  question.estimatedRows = static_cast<int64_t>(rows) + 1;
  return plan;
}

tables::Scan Plan::scan(const tables::Table& table, sqlite3_value** values, bool takes_only_constants) const {
  tables::Scan scan = {wanted};
  for (const auto& [column, operation, is_list, is_constant] : comparisons) {
    sqlite3_value* const value = *values++;
    if (takes_only_constants && !is_constant) continue;
    const tables::Form form = table.columns[column].form;
    tables::Condition& condition = scan.conditions[column];
    if (form == tables::Form::text) {
      if (auto texts = items_of<std::string>(value, is_list, form)) condition.texts = std::move(texts);
      continue;
    }
    if (!is_list) add_bound(condition, operation, value);
    if (operation != SQLITE_INDEX_CONSTRAINT_EQ) continue;
    if (auto numbers = items_of<int64_t>(value, is_list, form)) condition.numbers = std::move(numbers);
  }
  return scan;
}

bool Plan::seeks(const tables::Table& table) const {
  bool has_begin = false, has_end = false;
  for (const Comparison& comparison : comparisons) {
    if (!table.columns[comparison.column].is_seek_time || comparison.is_list || comparison.is_constant)
      continue;
    has_begin = has_begin || !is_upper_bound(comparison.operation);
    has_end = has_end || !is_lower_bound(comparison.operation);
  }
  return has_begin && has_end;
}

}  // namespace weft::sql
