#include "formats/perfdata/decompressor.hpp"

#include <zstd.h>

#include "formats/perfdata/limits.hpp"

namespace weft::perfdata {

Decompressor::Decompressor(const File& source)
    : path_(source.path()),
      budget_(path_, source.size(), max_compression_ratio),
      context_(ZSTD_createDCtx(), ZSTD_freeDCtx),
      block_(2 * ZSTD_DStreamOutSize(), '\0') {
  if (!context_) throw std::bad_alloc();
}

bool Decompressor::add(Bytes piece) {
  ZSTD_inBuffer input = {piece.data(), piece.size(), 0};
  while (!is_damaged_) {
    ZSTD_outBuffer output = {block_.data(), block_.size(), filled_};
    is_damaged_ = ZSTD_isError(ZSTD_decompressStream(context_.get(), &output, &input)) != 0;
    filled_ = output.pos;
    if (filled_ == block_.size()) {
      flush();
    } else if (input.pos == input.size) {
      break;
    }
  }
  return !is_damaged_;
}

void Decompressor::flush() { budget_.write(file_, {block_.data(), std::exchange(filled_, 0)}); }

File Decompressor::finish() && {
  flush();
  return {path_, std::move(file_)};
}

}  // namespace weft::perfdata
