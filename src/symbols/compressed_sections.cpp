#include "symbols/compressed_sections.hpp"

#include <gelf.h>
#include <lzma.h>

namespace weft::symbols {
namespace {

/// ELFCOMPRESS_ZSTD, which glibc has from 2.37.
constexpr uint32_t zstd_compression = 2;

/// Calls `visit(name, section)` until it returns true. It works on a handle of its own, since decompressing
/// changes a section's header.
template <class Visit>
void search_sections(const ElfFile& file, Visit visit) {
  const std::unique_ptr<Elf, int (*)(Elf*)> elf(elf_begin(file.descriptor(), ELF_C_READ_MMAP, nullptr),
                                                elf_end);
  size_t names = 0;
  if (elf_getshdrstrndx(elf.get(), &names) != 0) return;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf.get(), section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr || header.sh_type == SHT_NOBITS) continue;
    const char* const name = elf_strptr(elf.get(), names, header.sh_name);
    if (name != nullptr && visit(std::string_view(name), section)) return;
  }
}

}  // namespace

std::optional<std::string> read_section(const ElfFile& file, std::string_view name) {
  std::optional<std::string> bytes;
  const std::string gnu_name = ".z" + std::string(name.substr(1));
  search_sections(file, [&](std::string_view found, Elf_Scn* section) {
    if (found != name && found != gnu_name) return false;
    GElf_Chdr header;
    if (found == gnu_name && elf_compress_gnu(section, 0, 0) < 0) return true;
    if (gelf_getchdr(section, &header) != nullptr && elf_compress(section, 0, 0) < 0) return true;
    if (const Elf_Data* const data = elf_getdata(section, nullptr); data != nullptr && data->d_buf != nullptr)
      bytes.emplace(static_cast<const char*>(data->d_buf), data->d_size);
    return true;
  });
  return bytes;
}

bool has_unreadable_zstd(const ElfFile& file) {
  bool is_unreadable = false;
  search_sections(file, [&](std::string_view name, Elf_Scn* section) {
    GElf_Chdr header;
    if (!name.starts_with(".debug_") || gelf_getchdr(section, &header) == nullptr ||
        header.ch_type != zstd_compression)
      return false;
    is_unreadable = elf_compress(section, 0, 0) < 0;
    return true;
  });
  return is_unreadable;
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
