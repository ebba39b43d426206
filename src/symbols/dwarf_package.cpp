#include "symbols/dwarf_package.hpp"

#include <fmt/core.h>
#include <sys/mman.h>

#include "base/files.hpp"
#include "symbols/compressed_sections.hpp"
#include "unwind/cursor.hpp"

namespace weft::symbols {
namespace {

/// The section of a column in the package's index; empty for one that is not needed.
std::string_view section_of_column(uint32_t kind, bool is_dwarf_5) {
  switch (kind) {
    case 1:
      return ".debug_info.dwo";
    case 3:
      return ".debug_abbrev.dwo";
    case 4:
      return ".debug_line.dwo";
    case 5:
      return is_dwarf_5 ? ".debug_loclists.dwo" : ".debug_loc.dwo";
    case 6:
      return ".debug_str_offsets.dwo";
    case 8:
      return is_dwarf_5 ? ".debug_rnglists.dwo" : "";
    default:
      return "";
  }
}

template <class... Values>
std::string packed(Values... values) {
  std::string bytes;
  (bytes.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
  return bytes;
}

/// A skeleton unit like `original`, whose .dwo file is at `path`.
struct Skeleton {
  Skeleton(Dwarf_Die original, const std::string& path) {
    Dwarf_Half version = 0;
    uint64_t id = 0;
    uint8_t address_bytes = 0;
    dwarf_cu_info(original.cu, &version, nullptr, nullptr, nullptr, &id, &address_bytes, nullptr);
    const bool is_dwarf_5 = version >= 5;
    unit = is_dwarf_5 ? packed(version, uint8_t{DW_UT_skeleton}, address_bytes, uint32_t{0}, id)
                      : packed(version, uint32_t{0}, address_bytes);
    unit += '\1';
    abbreviations =
        packed(uint8_t{1}, static_cast<uint8_t>(is_dwarf_5 ? DW_TAG_skeleton_unit : DW_TAG_compile_unit),
               uint8_t{DW_CHILDREN_no});
    Dwarf_Addr base = 0;
    dwarf_lowpc(&original, &base);
    add(DW_AT_low_pc, DW_FORM_addr, packed(base).substr(0, address_bytes));
    add(is_dwarf_5 ? DW_AT_dwo_name : DW_AT_GNU_dwo_name, DW_FORM_string, path + '\0');
    if (!is_dwarf_5) add(DW_AT_GNU_dwo_id, DW_FORM_data8, packed(id));
    for (const unsigned name : {DW_AT_addr_base, DW_AT_GNU_addr_base, DW_AT_GNU_ranges_base}) {
      if (dwarf_hasattr(&original, name) != 0)
        add(name, DW_FORM_sec_offset, packed(static_cast<uint32_t>(dwarf::number(original, name))));
    }
    abbreviations.append(3, '\0');
    unit.insert(0, packed(static_cast<uint32_t>(unit.size())));
  }

  void add(unsigned name, uint8_t form, const std::string& value) {
    // The name is a LEB128 number, for which two bytes always do.
    abbreviations += packed(static_cast<uint8_t>(name | 0x80), static_cast<uint8_t>(name >> 7), form);
    unit += value;
  }

  std::string unit, abbreviations;
};

}  // namespace

DwarfPackage::DwarfPackage(std::unique_ptr<ElfFile> package, const ElfFile& program)
    : package_(std::move(package)), memory_(::memfd_create("weft-dwo", MFD_CLOEXEC)) {
  append("", packed(Elf64_Ehdr{}));
  strings_ = append(".debug_str.dwo", package_section(".debug_str.dwo"));
  for (const std::string_view name : {".debug_addr", ".debug_ranges"})
    program_parts_.push_back(append(name, read_section(program, name)));
}

DwarfPackage::Part DwarfPackage::append(std::string_view name, std::string_view bytes) {
  const Part part = {name, size_, bytes.size()};
  const std::string padding(-bytes.size() % alignof(Elf64_Shdr), '\0');
  is_whole_ = is_whole_ && write_all(memory_.get(), bytes) && write_all(memory_.get(), padding);
  size_ += bytes.size() + padding.size();
  return part;
}

void DwarfPackage::set_sections(const std::vector<Part>& parts) {
  std::string names(1, '\0');
  std::string headers;
  for (const Part& part : parts) {
    headers += packed(Elf64_Shdr{.sh_name = static_cast<uint32_t>(names.size()),
                                 .sh_type = SHT_PROGBITS,
                                 .sh_offset = part.offset,
                                 .sh_size = part.size});
    names.append(part.name) += '\0';
  }
  const Elf64_Shdr names_header = {
      .sh_type = SHT_STRTAB, .sh_offset = append("", names).offset, .sh_size = names.size()};
  const Elf64_Ehdr header = {
      .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
      .e_type = ET_DYN,
      .e_machine = package_->machine(),
      .e_version = EV_CURRENT,
      .e_shoff = append("", packed(Elf64_Shdr{}, names_header) + headers).offset,
      .e_ehsize = sizeof(Elf64_Ehdr),
      .e_shentsize = sizeof(Elf64_Shdr),
      .e_shnum = static_cast<uint16_t>(parts.size() + 2),
      .e_shstrndx = 1};
  is_whole_ = is_whole_ && ::pwrite(memory_.get(), &header, sizeof header, 0) == sizeof header;
}

std::string_view DwarfPackage::package_section(std::string_view name) {
  if (const auto section = package_->section(name); section && !section->is_compressed) return section->bytes;
  const auto [place, is_new] = decompressed_.try_emplace(name);
  if (is_new) place->second = read_section(*package_, name);
  return place->second;
}

std::vector<DwarfPackage::Part> DwarfPackage::append_split_unit(uint64_t id) {
  // The index is a hash table of ids, then each slot's row, the columns' kinds, and two tables of rows: the
  // offsets of a unit's parts, and their sizes.
  const std::string_view bytes = package_section(".debug_cu_index");
  unwind::Cursor index({reinterpret_cast<const uint8_t*>(bytes.data()), 0, bytes.size()}, 0);
  const bool is_dwarf_5 = index.read<uint32_t>() == 5;
  const uint64_t row_bytes = uint64_t{index.read<uint32_t>()} * 4;
  const uint64_t row_count = index.read<uint32_t>();
  const uint64_t slot_count = index.read<uint32_t>();
  unwind::Cursor ids = index.take(slot_count * 8), rows = index.take(slot_count * 4);
  unwind::Cursor kinds = index.take(row_bytes), offsets = index.take(row_count * row_bytes), sizes = index;
  uint64_t row = 0;
  while (row == 0 && ids.has_more()) {
    const auto candidate = rows.read<uint32_t>();
    if (ids.read<uint64_t>() == id) row = candidate;
  }
  constexpr uint64_t max_columns = 8;
  if (row == 0 || row > row_count || row_bytes > max_columns * 4) return {};
  offsets.take((row - 1) * row_bytes);
  sizes.take((row - 1) * row_bytes);
  std::vector<Part> parts = {strings_};
  while (kinds.has_more()) {
    const std::string_view name = section_of_column(kinds.read<uint32_t>(), is_dwarf_5);
    const auto offset = offsets.read<uint32_t>();
    const auto size = sizes.read<uint32_t>();
    if (name.empty() || size == 0) continue;
    const std::string_view section = package_section(name);
    if (offset > section.size()) return {};
    parts.push_back(append(name, section.substr(offset, size)));
  }
  return parts;
}

std::optional<Dwarf_Die> DwarfPackage::entries_of(Dwarf_Die skeleton) {
  uint64_t id = 0;
  dwarf_cu_info(skeleton.cu, nullptr, nullptr, nullptr, nullptr, &id, nullptr, nullptr);
  const auto [place, is_new] = units_.try_emplace(id);
  if (!is_new) return place->second;
  const std::vector<Part> split_parts = append_split_unit(id);
  if (split_parts.empty()) return std::nullopt;

  const Skeleton made(skeleton, fmt::format("/proc/self/fd/{}", memory_.get()));
  std::vector<Part> parts = program_parts_;
  parts.push_back(append(".debug_info", made.unit));
  parts.push_back(append(".debug_abbrev", made.abbreviations));
  set_sections(parts);
  Dwarf* const dwarf = skeletons_.emplace_back(dwarf_begin(memory_.get(), DWARF_C_READ), dwarf_end).get();
  set_sections(split_parts);
  Dwarf_CU* unit = nullptr;
  Dwarf_Die split{};
  if (is_whole_ && dwarf_get_units(dwarf, nullptr, &unit, nullptr, nullptr, nullptr, &split) == 0 &&
      split.addr != nullptr)
    place->second = split;
  return place->second;
}

}  // namespace weft::symbols
