#pragma once

#include "binding/interpreter.hpp"

#include <string>
#include <utility>
#include <vector>

#include <weft/arrow.h>

#include "tables/table.hpp"

namespace weft::python {

/// Words that become a NumPy array's memory. They are mapped, so they start as zeros, grow without being
/// copied, and can lie in huge pages.
class Buffer {
 public:
  /// Columns that are filled side by side give different numbers, so that their rows fall in different sets
  /// of the cache.
  explicit Buffer(size_t number) : lead_(number % 64 * 8) {}
  Buffer(Buffer&& other) noexcept
      : words_(std::exchange(other.words_, nullptr)), size_(other.size_), lead_(other.lead_) {}
  ~Buffer();

  void put(size_t index, uint64_t word) {
    if (index >= size_) [[unlikely]]
      resize(8 * index + 4096);
    words_[index] = word;
  }
  void resize(size_t size);

  uint64_t* data() const { return words_; }
  size_t size() const { return size_; }

 private:
  size_t mapped_bytes(size_t size) const;

  uint64_t* words_ = nullptr;
  size_t size_ = 0;
  size_t lead_;  ///< Unused words at the start of the mapping.
};

/// One word for each row: a number, or else an index into a list of objects whose first is None.
class Column {
 public:
  Column(std::string column_name, tables::Form column_form, size_t number)
      : name(std::move(column_name)), form(column_form), words(number) {}

  /// Rows come in order. Those that are skipped are absent.
  void put_word(size_t row, uint64_t word) {
    if (row != next_row_) [[unlikely]]
      skip_to(row);
    words.put(row, word);
    ++next_row_;
  }
  void put(size_t row, const Value& value) {
    has_objects() ? put_compound(row, value) : put_word(row, value.bits());
  }
  void put_text(size_t row, std::string_view bytes);
  void put_object(size_t row, Object object);
  /// The cells of a column of numbers or text, from that row on.
  void put_array(size_t first_row, const ArrowArray& array);
  void finish(size_t row_count);
  bool has_objects() const { return form >= tables::Form::text; }
  bool is_empty() const { return next_row_ == 0; }

  std::string name;
  tables::Form form;
  Buffer words;
  std::string absences;  ///< A byte for each row, or none if every row has a number. Objects need none.
  std::vector<Object> objects;  ///< Without the first.

 private:
  struct Recent {
    std::string bytes;
    uint64_t word = 0;
  };

  void put_compound(size_t row, const Value& value);
  void skip_to(size_t row);

  size_t next_row_ = 0;
  /// Rows share the objects of strings that recur. Remembering every string would cost more than it saves.
  std::vector<Recent> recent_;
  size_t latest_ = 0;
};

}  // namespace weft::python
