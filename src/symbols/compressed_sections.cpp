#include "symbols/compressed_sections.hpp"

#include <lzma.h>

#include "symbols/decompressed_elf.hpp"

namespace weft::symbols {

std::string read_section(const ElfFile& file, std::string_view name) {
  return std::string(DecompressedElf(file, name).section(name));
}

std::unique_ptr<ElfFile> open_embedded_symbols(const ElfFile& file) {
  constexpr size_t max_bytes = size_t{512} << 20;
  const auto section = file.section(".gnu_debugdata");
  lzma_stream stream{};
  if (!section || lzma_stream_decoder(&stream, max_bytes, 0) != LZMA_OK) return nullptr;
  const std::unique_ptr<lzma_stream, void (*)(lzma_stream*)> owner(&stream, lzma_end);
  stream.next_in = reinterpret_cast<const uint8_t*>(section->bytes.data());
  stream.avail_in = section->bytes.size();
  std::string image;
  lzma_ret status = LZMA_OK;
  while (status == LZMA_OK && stream.total_out < max_bytes) {
    image.resize(stream.total_out + (size_t{1} << 20));
    stream.next_out = reinterpret_cast<uint8_t*>(image.data()) + stream.total_out;
    stream.avail_out = image.size() - stream.total_out;
    status = lzma_code(&stream, LZMA_FINISH);
  }
  image.resize(stream.total_out);
  return status == LZMA_STREAM_END ? ElfFile::from_bytes(std::move(image)) : nullptr;
}

}  // namespace weft::symbols
