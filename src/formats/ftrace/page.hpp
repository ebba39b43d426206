#pragma once

// One sub-buffer ("page") of the kernel's ring, as trace_pipe_raw gives it and trace.dat stores it.
//
//   | time: 64 bits | commit: a long | records ... | count of missed events: a long, if flagged |
//
// The commit word has the records' length in its low 27 bits, "events were missed before this page" in bit
// 31 and "their count is stored" in bit 30. Each record starts with a 32-bit word of a 5-bit type and a
// 27-bit time delta; the type is in the low bits on a little-endian machine, and in the high bits otherwise.
//
//   type 0      | word | length, which counts itself | data |
//   type 1..28  | word | data: 4 * type bytes |
//   type 29     | word | length, which counts itself | a discarded record; with delta 0, the page ends here
//   type 30     | word | the delta's upper bits |
//   type 31     | word | upper bits |                  the low 59 bits of an absolute time

#include <optional>

#include "formats/ftrace/byte_order.hpp"

namespace weft::ftrace {

struct PageLayout {
  Machine machine;
  uint32_t data_offset = sizeof(uint64_t) + sizeof(long);
  uint32_t page_bytes = 4096;
};

/// Reads tracefs's events/header_page. Empty if it describes no layout that is known.
std::optional<PageLayout> parse_header_page(std::string_view text, bool is_swapped);

/// Steps through the records of one page. It never reads outside the bytes that it is given.
class PageWalker {
 public:
  /// A walker with no records.
  PageWalker() = default;
  /// `page` may be cut short, and must outlive the walker.
  PageWalker(Bytes page, const PageLayout& layout);

  /// Moves to the next record. False at the end of the page, or at damage.
  bool next() {
    while (end_ - position_ >= 4) {
      const uint32_t word = machine_.load32(position_);
      const bool is_big = machine_.is_big_endian();
      const uint32_t type = is_big ? word >> delta_bits : word & 31;
      const uint32_t delta = is_big ? word & delta_mask : word >> 5;
      const size_t size = size_t{type} * 4;
      if (type - 1 < max_inline_type && size + 4 <= static_cast<size_t>(end_ - position_)) [[likely]] {
        time_ += delta;
        record_ = {position_ + 4, size};
        position_ += size + 4;
        return true;
      }
      if (step_over_other(type, delta)) return true;
    }
    return false;
  }

  /// Calls `visit(time, record)` for all that next() would give, with the common case held in registers.
  template <class Visitor>
  [[gnu::always_inline]] void for_each(Visitor&& visit) {
    const bool is_little = !machine_.is_swapped && std::endian::native == std::endian::little;
    for (const std::byte* const end = end_; next();) {
      const std::byte* data = record_.data();
      size_t size = record_.size();
      for (uint64_t time = time_;;) {
        visit(time, Bytes(data, size));
        const std::byte* const position = data + size;
        const uint32_t word = is_little && end - position >= 4 ? load<uint32_t>(position) : 0;
        const size_t next_size = (word & 31) * 4;
        if (next_size - 1 >= max_inline_type * 4 || next_size + 4 > static_cast<size_t>(end - position)) {
          position_ = position;
          time_ = time;
          break;
        }
        time += word >> 5;
        data = position + 4;
        size = next_size;
      }
    }
  }

  Bytes record() const { return record_; }
  /// The current record's time in the trace clock's units; before the first, the page's.
  uint64_t time() const { return time_; }

  /// Whether the page claims more than it was given, or next() stopped at a record that makes no sense.
  bool is_damaged() const { return is_damaged_; }
  /// Whether the kernel overwrote events before this page.
  bool follows_loss() const { return follows_loss_; }
  /// How many; 0 if the page had no room to say.
  uint64_t lost_count() const { return lost_count_; }

 private:
  static constexpr uint32_t delta_bits = 27;
  static constexpr uint32_t delta_mask = (1U << delta_bits) - 1;
  static constexpr uint32_t max_inline_type = 28;

  /// Returns whether what it stepped over is a record.
  bool step_over_other(uint32_t type, uint32_t delta);

  const std::byte* position_ = nullptr;
  const std::byte* end_ = nullptr;
  Bytes record_;
  uint64_t time_ = 0;
  uint64_t lost_count_ = 0;
  Machine machine_;
  bool is_damaged_ = false;
  bool follows_loss_ = false;
};

}  // namespace weft::ftrace
