#pragma once

#include "binding/interpreter.hpp"

#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#include <weft/value.hpp>

namespace weft::python {

/// Memory that becomes a NumPy array's. It grows by realloc, which moves a large block without copying it.
class Buffer {
 public:
  /// The items that have been skipped since the last one are zero. `index` only grows.
  template <class Item>
  void put(size_t index, Item item) {
    const size_t offset = index * sizeof item;
    if (offset != size_ || offset + sizeof item > capacity_) [[unlikely]]
      extend(offset, 2 * (offset + sizeof item));
    std::memcpy(data_.get() + offset, &item, sizeof item);
    size_ += sizeof item;
  }
  /// Adds zeros up to `size` bytes, and gives back the spare room.
  void finish(size_t size);

  char* data() const { return data_.get(); }
  size_t size() const { return size_; }

 private:
  struct Free {
    void operator()(char* data) const { std::free(data); }
  };

  void extend(size_t size, size_t capacity_if_full);
  void reallocate(size_t capacity);

  std::unique_ptr<char, Free> data_;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

/// One word for each row: a number, or else an index into a list of objects whose first is None.
class Column {
 public:
  enum class Form : uint8_t { boolean, signed_integer, unsigned_integer, real, object };

  static Form form_of(const Type& type);
  /// A form that holds the values of both.
  static Form widest(Form one, Form other);

  Column(std::string column_name, Form column_form) : name(std::move(column_name)), form(column_form) {}

  void put_word(size_t row, uint64_t word) {
    words.put(row, word);
    presence.put(row, true);
    ++present_count;
  }
  void put(size_t row, const Value& value) {
    if (!value.has_value()) return;
    form == Form::object ? put_compound(row, value) : put_word(row, value.bits());
  }
  void put_text(size_t row, std::string_view bytes);
  void put_object(size_t row, Object object);

  std::string name;
  Form form;
  Buffer words;
  Buffer presence;  ///< A byte for each row.
  size_t present_count = 0;
  std::vector<Object> objects;  ///< Without the first.

 private:
  struct Recent {
    std::string bytes;
    uint64_t word = 0;
  };

  void put_compound(size_t row, const Value& value);

  /// Rows share the objects of strings that recur. Remembering every string would cost more than it saves.
  std::vector<Recent> recent_;
  size_t latest_ = 0;
};

}  // namespace weft::python
