#include "formats/tracedat_writer/cpu_pages.hpp"

namespace weft::tracedat_writer {
namespace {

/// KernelShark decompresses a whole chunk to look at one record.
constexpr size_t chunk_bytes = 4 * page_bytes;

}  // namespace

void CpuPages::add_loss(uint64_t count) {
  close_page();
  lost_ = count;
}

void CpuPages::finish() {
  close_page();
  if (pages_.size() != 0) spool_.add(pages_, chunks_);
}

void CpuPages::put_long_header(uint64_t time, size_t size) {
  constexpr uint64_t time_extension = 30;
  constexpr size_t max_header_bytes = 16;
  const bool is_reachable = time >= latest_ && (time - latest_) >> (delta_bits + 32) == 0;
  if (!is_reachable || static_cast<size_t>(end_ - next_) < size + max_header_bytes) open_page(time);
  uint64_t delta = time - latest_;
  if (delta >> delta_bits != 0) {
    next_ = store(next_, header(time_extension, delta % (1U << delta_bits)));
    next_ = store(next_, static_cast<uint32_t>(std::exchange(delta, 0) >> delta_bits));
  }
  next_ = store(next_, header(size <= max_inline_bytes ? size / 4 : 0, delta));
  if (size > max_inline_bytes) next_ = store(next_, static_cast<uint32_t>(size + sizeof(uint32_t)));
}

void CpuPages::open_page(uint64_t time) {
  close_page();
  page_ = pages_.room(chunk_bytes - pages_.size());
  next_ = store(page_, time) + long_bytes_;
  end_ = page_ + page_bytes - sizeof(uint64_t);
  latest_ = time;
}

void CpuPages::close_page() {
  if (page_ == nullptr) return;
  constexpr uint64_t missed_flag = 1U << 31;
  constexpr uint64_t missed_count_flag = 1U << 30;
  std::byte* const commit = page_ + sizeof(uint64_t);
  const uint64_t length = next_ - (commit + long_bytes_);
  store_long(commit, length | (lost_ ? missed_flag : 0) | (lost_.value_or(0) != 0 ? missed_count_flag : 0));
  std::fill(store_long(next_, lost_.value_or(0)), page_ + page_bytes, std::byte{0});
  lost_.reset();
  page_ = next_ = end_ = nullptr;
  pages_.advance(page_bytes);
  if (pages_.size() == chunk_bytes) spool_.add(pages_, chunks_);
}

std::byte* CpuPages::store_long(std::byte* to, uint64_t value) const {
  return long_bytes_ == sizeof value ? store(to, value) : store(to, static_cast<uint32_t>(value));
}

}  // namespace weft::tracedat_writer
