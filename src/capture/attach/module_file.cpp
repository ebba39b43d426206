#include "capture/attach/module_file.hpp"

#include <fmt/core.h>
#include <gelf.h>
#include <unistd.h>

#include "base/bytes.hpp"
#include "base/error.hpp"
#include "wire/definitions.hpp"

namespace weft::capture {
namespace {

using symbols::ElfFile;

/// The address that a self-relative offset leads to.
std::optional<uint64_t> follow(const ElfFile& image, uint64_t address) {
  const std::string_view bytes = image.bytes_at(address);
  if (bytes.size() < sizeof(int32_t)) return std::nullopt;
  return address + load<int32_t>(bytes.data());
}

bool read_sites(const ElfFile& image, uint64_t note_address, ModuleFile& file) {
  const auto control = follow(image, note_address + offsetof(wire::Note, control_offset));
  const auto begin = follow(image, note_address + offsetof(wire::Note, sites_begin_offset));
  const auto end = follow(image, note_address + offsetof(wire::Note, sites_end_offset));
  if (!control || !begin || !end) return false;
  file.control_address = *control;
  for (uint64_t entry = *begin; entry < *end; entry += sizeof(int32_t)) {
    const auto address = follow(image, entry);
    std::string_view bytes = address ? image.bytes_at(*address + wire::description_offset) : "";
    std::optional<Tracepoint> tracepoint = take_tracepoint(bytes);
    if (!tracepoint) return false;
    file.sites.push_back({*address, std::move(*tracepoint)});
  }
  return true;
}

std::optional<DefinitionsInFile> find_definitions(const ElfFile& image) {
  for (const ElfFile::Note& note : image.notes()) {
    if (note.owner != wire::note_owner || note.type != wire::definitions_note_type) continue;
    const auto recorders = follow(image, note.address + offsetof(wire::DefinitionsNote, recorders_offset));
    const auto address = follow(image, note.address + offsetof(wire::DefinitionsNote, definitions_offset));
    if (recorders && address) return DefinitionsInFile{*recorders, *address};
  }
  return std::nullopt;
}

bool read_runtime_note(const ElfFile& image, ModuleFile& file) {
  for (const ElfFile::Note& note : image.notes()) {
    if (note.owner != wire::note_owner || note.type != wire::note_type ||
        note.bytes.size() < sizeof(uint32_t))
      continue;
    file.layout_version = load<uint32_t>(note.bytes.data());
    file.note = note.bytes;
    file.note_address = note.address;
    if (file.layout_version == wire::layout_version) file.definitions = find_definitions(image);
    return file.layout_version != wire::layout_version || read_sites(image, note.address, file);
  }
  return true;
}

void read_dynamic_section(Elf* elf, Elf_Data* entries, size_t names_section, ModuleFile& file) {
  GElf_Dyn entry;
  for (int index = 0; ::gelf_getdyn(entries, index, &entry) != nullptr; ++index) {
    const bool is_path = entry.d_tag == DT_RUNPATH || entry.d_tag == DT_RPATH;
    const char* const name =
        is_path || entry.d_tag == DT_NEEDED ? ::elf_strptr(elf, names_section, entry.d_un.d_val) : nullptr;
    if (name != nullptr) (is_path ? file.library_path : file.needed_libraries.emplace_back()) = name;
  }
}

}  // namespace

std::optional<ModuleFile> read_module_file(const std::string& path) {
  if (::access(path.c_str(), R_OK) != 0) {
    const int code = errno;
    throw errno_error(code, fmt::format("cannot read '{}'", path));
  }
  const std::unique_ptr<ElfFile> image = ElfFile::open(path);
  if (!image) return std::nullopt;

  ModuleFile file = {.usdt_probes = read_usdt_sites(*image), .machine = image->machine()};
  for (const ElfFile::Segment& segment : image->segments()) {
    if (segment.type != PT_LOAD) continue;
    file.base_address = segment.address - segment.offset;
    break;
  }
  if (!read_runtime_note(*image, file)) {
    throw Error(EINVAL, fmt::format("cannot read the tracepoints of '{}'", path), "the file is damaged",
                "build it again");
  }
  for (Elf_Scn* section = nullptr; (section = ::elf_nextscn(image->handle(), section)) != nullptr;) {
    GElf_Shdr about;
    if (::gelf_getshdr(section, &about) == nullptr) continue;
    if (about.sh_type == SHT_DYNAMIC)
      read_dynamic_section(image->handle(), ::elf_getdata(section, nullptr), about.sh_link, file);
  }
  return file;
}

}  // namespace weft::capture
