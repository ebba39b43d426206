#pragma once

#include <optional>

#include "formats/tracedat_writer/spool.hpp"

namespace weft::tracedat_writer {

/// Sixteen times the usual size, so that a record can be as large as ftrace's 16-bit offsets allow.
constexpr size_t page_bytes = 65536;
/// The size of a page, less room for the page's header, a record's header and a count of lost events.
constexpr size_t max_record_bytes = page_bytes - 32;

/// Packs one CPU's records into pages, as formats/ftrace/page.hpp describes them.
class CpuPages {
 public:
  CpuPages(Spool& spool, unsigned long_bytes) : spool_(spool), long_bytes_(long_bytes) {}

  /// Adds a record of `size` bytes, and returns where to write them. If time goes backwards, a new page is
  /// started.
  std::byte* add_record(uint64_t time, size_t size) {
    const size_t padded = (size + 3) & ~size_t{3};
    const uint64_t delta = time - latest_;
    if (delta >> delta_bits != 0 || padded > max_inline_bytes ||
        static_cast<size_t>(end_ - next_) < padded + 4) [[unlikely]] {
      put_long_header(time, padded);
    } else {
      next_ = store(next_, header(padded / 4, delta));
    }
    latest_ = time;
    next_ += padded;
    store(next_ - sizeof(uint32_t), uint32_t{0});
    return next_ - padded;
  }

  /// Marks the next record as coming after lost events. A `count` of 0 means that the number is unknown.
  void add_loss(uint64_t count);
  /// Passes the remaining pages to the spool.
  void finish();

  /// Complete only after Spool::wait().
  const std::vector<Spool::Chunk>& chunks() const { return chunks_; }

 private:
  static constexpr unsigned delta_bits = 27;
  static constexpr size_t max_inline_bytes = 112;

  static uint32_t header(uint64_t type, uint64_t delta) {
    return static_cast<uint32_t>(std::endian::native == std::endian::little ? type | delta << 5
                                                                            : type << delta_bits | delta);
  }
  void put_long_header(uint64_t time, size_t size);
  void open_page(uint64_t time);
  void close_page();
  std::byte* store_long(std::byte* to, uint64_t value) const;

  Spool& spool_;
  unsigned long_bytes_;
  ByteBuffer pages_;
  std::vector<Spool::Chunk> chunks_;
  std::byte* page_ = nullptr;
  std::byte* next_ = nullptr;
  std::byte* end_ = nullptr;
  uint64_t latest_ = 0;
  std::optional<uint64_t> lost_;  ///< Events lost before the open page or, if none is open, the next.
};

}  // namespace weft::tracedat_writer
