#include "formats/ftrace/page.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace weft::ftrace {
namespace {

constexpr uint64_t length_mask = (1U << 27) - 1;
constexpr uint64_t missed_flag = 1U << 31;
constexpr uint64_t missed_count_flag = 1U << 30;

enum RecordType : uint32_t { long_record = 0, padding = 29, time_extension = 30, absolute_time = 31 };

}  // namespace

std::optional<PageLayout> parse_header_page(std::string_view text, bool is_swapped) {
  const size_t commit = text.find(" commit;");
  const size_t data = text.find(" data;");
  if (commit == std::string_view::npos || data == std::string_view::npos) return std::nullopt;
  const uint64_t long_bytes = number_after(text.substr(commit), "size:").value_or(0);
  const uint64_t offset = number_after(text.substr(data), "offset:").value_or(0);
  const uint64_t size = number_after(text.substr(data), "size:").value_or(0);
  if ((long_bytes != 4 && long_bytes != 8) || offset < sizeof(uint64_t) + long_bytes || offset > 64 ||
      size > length_mask) {
    return std::nullopt;
  }
  return PageLayout{{is_swapped, static_cast<uint8_t>(long_bytes)},
                    static_cast<uint32_t>(offset),
                    static_cast<uint32_t>(offset + size)};
}

PageWalker::PageWalker(Bytes page, const PageLayout& layout) : machine_(layout.machine) {
  if (page.size() < layout.data_offset) {
    is_damaged_ = true;
    return;
  }
  time_ = machine_.load64(page.data());
  const uint64_t commit = machine_.load_unsigned(page.data() + sizeof time_, machine_.long_bytes);
  const size_t length = commit & length_mask;
  const size_t room = page.size() - layout.data_offset;
  is_damaged_ = length > room;
  // An impossible length means that this is no page header, so ignore its time too.
  if (length + layout.data_offset > layout.page_bytes) return;
  position_ = page.data() + layout.data_offset;
  end_ = position_ + std::min(length, room);
  follows_loss_ = (commit & missed_flag) != 0;
  if (follows_loss_ && (commit & missed_count_flag) != 0 && length + machine_.long_bytes <= room) {
    lost_count_ = machine_.load_unsigned(end_, machine_.long_bytes);
  }
}

bool PageWalker::step_over_other(uint32_t type, uint32_t delta) {
  const size_t left = end_ - position_;
  if (type == padding && delta == 0) {
    position_ = end_;
    return false;
  }
  const uint64_t second = left >= 8 ? machine_.load32(position_ + 4) : 0;
  const bool has_length = type == long_record || type == padding;
  const size_t size = has_length ? 4 + ((second + 3) & ~uint64_t{3}) : 8;
  if ((!has_length && type <= max_inline_type) || size < 8 || size > left) {
    is_damaged_ = true;
    position_ = end_;
    return false;
  }
  if (type == absolute_time) {
    constexpr uint64_t top_bits = ~uint64_t{0} << 59;
    time_ = (time_ & top_bits) | (second << delta_bits) | delta;
  } else {
    time_ += delta + (type == time_extension ? second << delta_bits : 0);
  }
  record_ = {position_ + 8, size - 8};
  position_ += size;
  return type == long_record;
}

}  // namespace weft::ftrace
