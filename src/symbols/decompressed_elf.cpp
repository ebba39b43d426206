#include "symbols/decompressed_elf.hpp"

#include <gelf.h>
#include <libdeflate.h>
#include <zstd.h>

#include "base/worker_pool.hpp"

namespace weft::symbols {
namespace {

/// ELFCOMPRESS_ZSTD, which glibc has from 2.37.
constexpr uint32_t zstd_compression = 2;
/// Deflate cannot shrink anything further, nor does zstd shrink real DWARF so far. A larger size is damage.
constexpr size_t max_ratio = 1032;

/// Calls `visit(name, section, header)` for each section that has contents.
template <class Visit>
void for_each_named_section(Elf* elf, Visit visit) {
  size_t names = 0;
  if (elf_getshdrstrndx(elf, &names) != 0) return;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr || header.sh_type == SHT_NOBITS) continue;
    if (const char* const name = elf_strptr(elf, names, header.sh_name))
      visit(std::string_view(name), section, header);
  }
}

struct CompressedSection {
  Elf_Scn* section;
  GElf_Shdr header;
  GElf_Chdr compression{};
  std::string_view stored;
  HugeBuffer bytes;  ///< Null if they are damaged.
};

bool decompress_into(char* to, const CompressedSection& from) {
  const std::string_view stored = from.stored;
  const size_t size = from.compression.ch_size;
  if (from.compression.ch_type == zstd_compression)
    return ZSTD_decompress(to, size, stored.data(), stored.size()) == size;
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  return from.compression.ch_type == ELFCOMPRESS_ZLIB && inflater &&
         libdeflate_zlib_decompress(inflater.get(), stored.data(), stored.size(), to, size, nullptr) ==
             LIBDEFLATE_SUCCESS;
}

std::vector<CompressedSection> find_compressed(Elf* elf, std::string_view prefix) {
  std::vector<CompressedSection> all;
  for_each_named_section(elf, [&](std::string_view name, Elf_Scn* section, const GElf_Shdr& header) {
    CompressedSection found = {section, header};
    if (!name.starts_with(prefix) || gelf_getchdr(section, &found.compression) == nullptr) return;
    const Elf_Data* const raw = elf_rawdata(section, nullptr);
    if (raw == nullptr || found.compression.ch_size / max_ratio > raw->d_size) return;
    found.stored = {static_cast<const char*>(raw->d_buf), raw->d_size};
    found.stored.remove_prefix(gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT));
    all.push_back(std::move(found));
  });
  return all;
}

void replace_contents(CompressedSection& compressed) {
  // Which of the two libdw reads depends on its version.
  for (Elf_Data* const data :
       {elf_rawdata(compressed.section, nullptr), elf_getdata(compressed.section, nullptr)}) {
    data->d_buf = compressed.bytes.get();
    data->d_size = compressed.compression.ch_size;
    data->d_type = ELF_T_BYTE;
  }
  compressed.header.sh_flags &= ~uint64_t{SHF_COMPRESSED};
  compressed.header.sh_size = compressed.compression.ch_size;
  gelf_update_shdr(compressed.section, &compressed.header);
}

}  // namespace

DecompressedElf::DecompressedElf(const ElfFile& file, std::string_view prefix)
    : elf_(elf_begin(file.descriptor(), ELF_C_READ_MMAP, nullptr), elf_end) {
  std::vector<CompressedSection> sections = find_compressed(elf_.get(), prefix);
  WorkerPool().run(sections.size(), [&](size_t job, size_t) {
    CompressedSection& each = sections[job];
    each.bytes = allocate_in_huge_pages(each.compression.ch_size);
    if (each.bytes && !decompress_into(each.bytes.get(), each)) each.bytes.reset();
  });
  for (CompressedSection& each : sections) {
    if (!each.bytes) continue;
    replace_contents(each);
    contents_.push_back(std::move(each.bytes));
  }
}

std::string_view DecompressedElf::section(std::string_view name) const {
  std::string_view bytes;
  const std::string gnu_name = ".z" + std::string(name.substr(1));
  for_each_named_section(elf_.get(), [&](std::string_view found, Elf_Scn* section, const GElf_Shdr& header) {
    if ((found != name && found != gnu_name) || (header.sh_flags & SHF_COMPRESSED) != 0) return;
    // This fails harmlessly if libdw has done it already, or if the section is damaged.
    if (found == gnu_name) elf_compress_gnu(section, 0, 0);
    if (const Elf_Data* const data = elf_getdata(section, nullptr); data != nullptr && data->d_buf != nullptr)
      bytes = {static_cast<const char*>(data->d_buf), data->d_size};
    if (found == gnu_name && bytes.starts_with("ZLIB")) bytes = {};
  });
  return bytes;
}

Dwarf* DecompressedElf::dwarf() {
  if (!dwarf_ && elf_) dwarf_.reset(dwarf_begin_elf(elf_.get(), DWARF_C_READ, nullptr));
  return dwarf_.get();
}

}  // namespace weft::symbols
