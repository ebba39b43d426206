#pragma once

#include <weft/arrow.h>

#include "base/byte_buffer.hpp"
#include "tables/table.hpp"

namespace weft::tables {

/// Gathers the cells of one column, in Arrow's layout.
class ArrowBuilder {
 public:
  /// `type` is needed for Form::compound.
  ArrowBuilder(std::string_view name, Form form, const Type* type);
  /// Of a batch: a structure, whose members are filled through `children`.
  explicit ArrowBuilder(std::vector<ArrowBuilder> columns);

  [[gnu::always_inline]] void add(const Value& cell) {
    if (layout_ == Layout::words && cell.has_value()) [[likely]] {
      values_.put(cell.bits());
    } else if (layout_ == Layout::text && cell.kind() == Kind::string) {
      bytes_.append(cell.text());
      end_item(bytes_.size());
    } else {
      add_other(cell);
    }
    ++length_;
  }
  /// For a batch, once each of its children has got a cell.
  void end_row() { ++length_; }
  size_t length() const { return length_; }
  /// With its children's.
  size_t byte_count() const;

  void describe(ArrowSchema& schema) const;
  /// Hands over the cells, and starts afresh.
  void finish(ArrowArray& array);

  std::vector<ArrowBuilder> children;

 private:
  enum class Layout : uint8_t { words, bits, text, bytes, list, structure };

  bool has_offsets() const { return layout_ >= Layout::text && layout_ <= Layout::list; }
  void end_item(size_t end) { values_.put(static_cast<int32_t>(end)); }
  void add_other(const Value& cell);
  void add_absent();
  void start();
  void mend_text();

  std::string name_;
  const char* format_ = "+s";
  Layout layout_ = Layout::structure;
  size_t length_ = 0;
  std::vector<uint32_t> absent_;  ///< The places of the cells that are.
  ByteBuffer values_;             ///< A word or a flag's byte for each cell, or else the offsets.
  ByteBuffer bytes_;
};

}  // namespace weft::tables
