#include "binding/column.hpp"

#include <algorithm>

#include "binding/converter.hpp"

namespace weft::python {
namespace {

constexpr size_t recent_count = 4096;

}  // namespace

void Buffer::reallocate(size_t capacity) {
  char* const before = data_.release();
  auto* const after = static_cast<char*>(std::realloc(before, capacity));
  data_.reset(after != nullptr ? after : before);
  if (after == nullptr) throw std::bad_alloc();
  capacity_ = capacity;
}

void Buffer::extend(size_t size, size_t capacity_if_full) {
  if (size + sizeof(uint64_t) > capacity_) reallocate(capacity_if_full + sizeof(uint64_t));
  std::memset(data_.get() + size_, 0, size - size_);
  size_ = size;
}

void Buffer::finish(size_t size) {
  reallocate(size + sizeof(uint64_t));
  extend(size, size);
}

Column::Form Column::form_of(const Type& type) {
  switch (type.kind) {
    case Kind::boolean:
      return Form::boolean;
    case Kind::signed_integer:
      return Form::signed_integer;
    case Kind::unsigned_integer:
      // In a narrow or an unsigned column, differences would wrap around.
      return type.bits < 64 ? Form::signed_integer : Form::unsigned_integer;
    case Kind::real:
      return Form::real;
    default:
      return Form::object;
  }
}

Column::Form Column::widest(Form one, Form other) { return one == other ? one : Form::object; }

void Column::put_object(size_t row, Object object) {
  objects.push_back(std::move(object));
  put_word(row, objects.size());
}

void Column::put_compound(size_t row, const Value& value) {
  value.kind() == Kind::string ? put_text(row, value.text()) : put_object(row, convert(value));
}

void Column::put_text(size_t row, std::string_view bytes) {
  if (recent_.empty()) recent_.resize(recent_count);
  if (recent_[latest_].bytes != bytes) latest_ = std::hash<std::string_view>()(bytes) % recent_count;
  Recent& recent = recent_[latest_];
  if (recent.word != 0 && recent.bytes == bytes) return put_word(row, recent.word);
  put_object(row, text(bytes));
  recent.bytes = bytes;
  recent.word = objects.size();
}

}  // namespace weft::python
