#include "formats/tracedat/compression.hpp"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include <memory>
#include <new>

namespace weft::tracedat {
namespace {

size_t decompress_zstd(Bytes from, std::span<std::byte> to) {
  thread_local const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context(ZSTD_createDCtx(),
                                                                                ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  ZSTD_DCtx_reset(context.get(), ZSTD_reset_session_only);
  ZSTD_inBuffer input{from.data(), from.size(), 0};
  ZSTD_outBuffer output{to.data(), to.size(), 0};
  // Given a whole frame and room for it, this takes the same path as the one-shot call.
  while (input.pos < input.size && output.pos < output.size) {
    if (ZSTD_isError(ZSTD_decompressStream(context.get(), &output, &input)) != 0) return 0;
  }
  return output.pos;
}

size_t decompress_zlib(Bytes from, std::span<std::byte> to) {
  z_stream stream{};
  if (inflateInit(&stream) != Z_OK) throw std::bad_alloc();
  stream.next_in = reinterpret_cast<const Bytef*>(from.data());
  stream.avail_in = static_cast<uInt>(from.size());
  stream.next_out = reinterpret_cast<Bytef*>(to.data());
  stream.avail_out = static_cast<uInt>(to.size());
  const int status = inflate(&stream, Z_FINISH);
  const bool is_sound = status == Z_STREAM_END || (status == Z_BUF_ERROR && stream.avail_in == 0);
  inflateEnd(&stream);
  return is_sound ? stream.total_out : 0;
}

}  // namespace

bool starts_stream(Compression compression, const std::byte* start) {
  if (compression == Compression::zstd) return ftrace::as_text({start, 4}) == "\x28\xb5\x2f\xfd";
  const unsigned header = static_cast<unsigned>(start[0]) << 8 | static_cast<unsigned>(start[1]);
  return (header & 0x8f00) == 0x0800 && header % 31 == 0;
}

size_t decompress(Compression compression, Bytes from, std::span<std::byte> to) {
  return compression == Compression::zstd ? decompress_zstd(from, to) : decompress_zlib(from, to);
}

}  // namespace weft::tracedat
