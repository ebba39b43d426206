#pragma once

// A trace as tables. SQL, Arrow streams and Python's columns all read them through this interface:
//
//   Catalog catalog(reader, {});
//   const Table& table = catalog.table("spans");
//   const std::unique_ptr<Rows> rows = table.scan({.wanted = {0, 1}});
//   while (rows->next()) use(rows->cell(0), rows->cell(1));
//
// Nothing is imported: each scan reads the trace.

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <weft/stack.hpp>

namespace weft::tables {

/// What a column's cells hold. Any cell can also be absent.
enum class Form : uint8_t {
  boolean,
  integer,  ///< Any integer that fits an int64_t.
  natural,  ///< An unsigned integer of 64 bits.
  real,
  text,      ///< Normally UTF-8, but not validated.
  bytes,     ///< An array of unsigned bytes.
  compound,  ///< An array or a structure of Column::type.
  mixed,     ///< Any value.
  frames,    ///< See Rows::frames().
};

Form form_of(const Type& type);

struct Column {
  enum class Shown : uint8_t { always, if_filled, if_named };

  std::string name;
  Form form = Form::integer;
  Shown shown = Shown::always;
  TypePointer type = {};
  bool is_seek_time = false;  ///< Whether a scan reads only the range that a condition on it allows.
};

/// Which values of one column are of interest.
struct Condition {
  int64_t least = INT64_MIN, most = INT64_MAX;
  std::optional<std::vector<int64_t>> numbers;  ///< Sorted, as are the texts.
  std::optional<std::vector<std::string>> texts;

  bool allows(int64_t number) const;
  bool allows(std::string_view text) const;
};

struct Scan {
  std::vector<size_t> wanted;  ///< Places in Table::columns. No other cell may be read.
  /// By the same places. A table uses those that spare it work, and so can give rows that fail them.
  std::map<size_t, Condition> conditions = {};

  const Condition& on(size_t column) const;
};

class Rows {
 public:
  virtual ~Rows() = default;

  /// Moves to the first or the next row; false at the end. Cells expire with their row.
  virtual bool next() = 0;
  virtual Value cell(size_t column) = 0;
  /// All the wanted cells, in the scan's order. It is quicker than asking for each.
  virtual std::span<const Value> cells() = 0;
  /// Places in cells(), less some that are absent in this row.
  virtual std::span<const size_t> filled() = 0;
  /// The contents of a cell of Form::frames that is not absent.
  virtual std::span<const Frame> frames(size_t /*column*/) { return {}; }
};

class Table {
 public:
  virtual ~Table() = default;

  /// The rows must not outlive the table. Several scans can go on side by side, on one thread.
  virtual std::unique_ptr<Rows> scan(Scan scan) const = 0;
  /// Whether passing over a row costs much less than reading its cells.
  virtual bool skips_quickly() const { return false; }
  /// The places of the named columns, or without names of those that are shown. Throws Error for a name that
  /// is no column.
  std::vector<size_t> pick(const std::optional<std::vector<std::string>>& names) const;

  std::vector<Column> columns;
};

// Cells.
inline Value integer_cell(int64_t number) { return Value::number(Kind::signed_integer, number); }
inline Value boolean_cell(bool flag) { return Value::number(Kind::boolean, flag ? 1 : 0); }
inline Value natural_cell(uint64_t number) { return Value::number(Kind::unsigned_integer, number); }
inline Value integer_if(bool is_known, int64_t number) { return is_known ? integer_cell(number) : Value(); }
[[gnu::always_inline]] inline Value optional_cell(const std::optional<int64_t>& number) {
  return number ? integer_cell(*number) : Value();
}
/// Absent if the text is empty.
inline Value text_cell(std::string_view text) { return text.empty() ? Value() : Value::string(text); }

}  // namespace weft::tables
