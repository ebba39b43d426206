#include "binding/column.hpp"

#include <sys/mman.h>

#include "binding/converter.hpp"

namespace weft::python {
namespace {

constexpr size_t recent_count = 4096;
constexpr size_t huge_page_bytes = size_t{2} << 20;

}  // namespace

/// The kernel aligns a mapping for huge pages if its size is a multiple of theirs.
size_t Buffer::mapped_bytes(size_t size) const {
  const size_t bytes = (lead_ + size + 1) * sizeof(uint64_t);
  return bytes < huge_page_bytes ? bytes : (bytes + huge_page_bytes - 1) & -huge_page_bytes;
}

Buffer::~Buffer() {
  if (words_ != nullptr) ::munmap(words_ - lead_, mapped_bytes(size_));
}

void Buffer::resize(size_t size) {
  const size_t bytes = mapped_bytes(size);
  void* const moved = words_ != nullptr ? ::mremap(words_ - lead_, mapped_bytes(size_), bytes, MREMAP_MAYMOVE)
                                        : ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (moved == MAP_FAILED) throw std::bad_alloc();
  if (bytes >= huge_page_bytes) ::madvise(moved, bytes, MADV_HUGEPAGE);
  words_ = static_cast<uint64_t*>(moved) + lead_;
  size_ = size;
}

void Column::skip_to(size_t row) {
  if (!has_objects()) {
    absences.resize(next_row_, 0);
    absences.resize(row, 1);
  }
  next_row_ = row;
}

void Column::finish(size_t row_count) {
  if (row_count != next_row_) skip_to(row_count);
  if (!absences.empty()) absences.resize(row_count, 0);
  words.resize(row_count);
}

void Column::put_object(size_t row, Object object) {
  objects.push_back(std::move(object));
  put_word(row, objects.size());
}

void Column::put_array(size_t first_row, const ArrowArray& array) {
  const auto bit = [&](size_t buffer, size_t index) {
    return static_cast<const uint8_t*>(array.buffers[buffer])[index / 8] >> index % 8 & 1;
  };
  const auto put_each = [&](const auto& put_one) {
    for (size_t index = 0; index < static_cast<size_t>(array.length); ++index) {
      if (array.null_count == 0 || bit(0, index) != 0) put_one(first_row + index, index);
    }
  };
  if (form == tables::Form::text) {
    const auto* const ends = static_cast<const int32_t*>(array.buffers[1]);
    const auto* const bytes = static_cast<const char*>(array.buffers[2]);
    put_each(
        [&](size_t row, size_t index) { put_text(row, {bytes + ends[index], bytes + ends[index + 1]}); });
  } else if (form == tables::Form::boolean) {
    put_each([&](size_t row, size_t index) { put_word(row, bit(1, index)); });
  } else {
    put_each([&](size_t row, size_t index) {
      put_word(row, static_cast<const uint64_t*>(array.buffers[1])[index]);
    });
  }
}

void Column::put_compound(size_t row, const Value& value) {
  value.kind() == Kind::string ? put_text(row, value.text()) : put_object(row, convert(value));
}

void Column::put_text(size_t row, std::string_view bytes) {
  if (recent_.empty()) recent_.resize(recent_count);
  const auto holds = [&](const Recent& known) { return known.word != 0 && known.bytes == bytes; };
  if (holds(recent_[latest_])) return put_word(row, recent_[latest_].word);
  latest_ = std::hash<std::string_view>()(bytes) % recent_count;
  Recent& recent = recent_[latest_];
  if (holds(recent)) return put_word(row, recent.word);
  put_object(row, text(bytes));
  recent.bytes = bytes;
  recent.word = objects.size();
}

}  // namespace weft::python
