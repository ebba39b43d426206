#include "capture/attach/module_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <gelf.h>

#include <memory>

#include "base/bytes.hpp"
#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "wire/control.hpp"

namespace weft::capture {
namespace {

constexpr uint32_t usdt_note_type = 3;

class Image {
 public:
  explicit Image(Elf* elf) : elf_(elf) {
    size_t size = 0;
    const char* const bytes = ::elf_rawfile(elf, &size);
    bytes_ = {bytes, size};
    size_t count = 0;
    ::elf_getphdrnum(elf, &count);
    for (GElf_Phdr segment; segments_.size() < count &&
                            ::gelf_getphdr(elf, static_cast<int>(segments_.size()), &segment) != nullptr;) {
      segments_.push_back(segment);
    }
  }

  Elf* elf() const { return elf_; }
  const std::vector<GElf_Phdr>& segments() const { return segments_; }

  /// From an address to the end of its segment's bytes in the file; empty if it has none.
  std::string_view at(uint64_t address) const {
    for (const GElf_Phdr& segment : segments_) {
      if (segment.p_type != PT_LOAD || address - segment.p_vaddr >= segment.p_filesz ||
          segment.p_offset > bytes_.size())
        continue;
      const std::string_view bytes = bytes_.substr(segment.p_offset, segment.p_filesz);
      return bytes.substr(std::min<uint64_t>(address - segment.p_vaddr, bytes.size()));
    }
    return {};
  }

  /// The address that a self-relative offset leads to.
  std::optional<uint64_t> follow(uint64_t address) const {
    const std::string_view bytes = at(address);
    if (bytes.size() < sizeof(int32_t)) return std::nullopt;
    return address + load<int32_t>(bytes.data());
  }

 private:
  Elf* elf_;
  std::string_view bytes_;
  std::vector<GElf_Phdr> segments_;
};

/// Calls visit(offset, body) for each note of that owner and type.
template <class Visit>
void for_each_note(Elf_Data* notes, std::string_view owner, uint32_t type, Visit visit) {
  GElf_Nhdr header;
  size_t name = 0;
  size_t body = 0;
  for (size_t offset = 0;
       notes != nullptr && (offset = ::gelf_getnote(notes, offset, &header, &name, &body)) != 0;) {
    const auto* const bytes = static_cast<const char*>(notes->d_buf);
    if (header.n_type == type && header.n_namesz == owner.size() + 1 &&
        owner == std::string_view(bytes + name, owner.size())) {
      visit(body, std::string_view(bytes + body, header.n_descsz));
    }
  }
}

bool read_sites(const Image& image, uint64_t note_address, ModuleFile& file) {
  const auto control = image.follow(note_address + offsetof(wire::Note, control_offset));
  const auto begin = image.follow(note_address + offsetof(wire::Note, sites_begin_offset));
  const auto end = image.follow(note_address + offsetof(wire::Note, sites_end_offset));
  if (!control || !begin || !end) return false;
  file.control_address = *control;
  for (uint64_t entry = *begin; entry < *end; entry += sizeof(int32_t)) {
    const auto address = image.follow(entry);
    std::string_view bytes = address ? image.at(*address + wire::description_offset) : "";
    std::optional<Tracepoint> tracepoint = take_tracepoint(bytes);
    if (!tracepoint) return false;
    file.sites.push_back({*address, std::move(*tracepoint)});
  }
  return true;
}

bool read_runtime_note(const Image& image, ModuleFile& file) {
  bool is_sound = true;
  for (const GElf_Phdr& segment : image.segments()) {
    if (segment.p_type != PT_NOTE) continue;
    Elf_Data* const notes =
        ::elf_getdata_rawchunk(image.elf(), static_cast<int64_t>(segment.p_offset), segment.p_filesz,
                               segment.p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);
    for_each_note(notes, wire::note_owner, wire::note_type, [&](size_t offset, std::string_view body) {
      if (body.size() < sizeof(uint32_t)) return;
      file.layout_version = load<uint32_t>(body.data());
      if (file.layout_version == wire::layout_version)
        is_sound = read_sites(image, segment.p_vaddr + offset, file);
    });
  }
  return is_sound;
}

std::string take_text(std::string_view& bytes) {
  std::string text(bytes.substr(0, bytes.find('\0')));
  bytes.remove_prefix(std::min(text.size() + 1, bytes.size()));
  return text;
}

void read_usdt_notes(Elf* elf, Elf_Data* notes, ModuleFile& file) {
  const size_t addresses_size = 3 * ::gelf_fsize(elf, ELF_T_ADDR, 1, EV_CURRENT);
  for_each_note(notes, "stapsdt", usdt_note_type, [&](size_t, std::string_view body) {
    body.remove_prefix(std::min(addresses_size, body.size()));
    std::string name = take_text(body) + ':';
    name += take_text(body);
    file.usdt_probes.push_back({std::move(name), take_text(body)});
  });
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
  const Descriptor descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!descriptor) {
    const int code = errno;
    throw errno_error(code, fmt::format("cannot read '{}'", path));
  }
  ::elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, int (*)(Elf*)> elf(::elf_begin(descriptor.get(), ELF_C_READ_MMAP, nullptr),
                                                ::elf_end);
  GElf_Ehdr header;
  if (!elf || ::gelf_getehdr(elf.get(), &header) == nullptr) return std::nullopt;

  const Image image(elf.get());
  ModuleFile file = {.machine = header.e_machine};
  for (const GElf_Phdr& segment : image.segments()) {
    if (segment.p_type != PT_LOAD) continue;
    file.base_address = segment.p_vaddr - segment.p_offset;
    break;
  }
  if (!read_runtime_note(image, file)) {
    throw Error(EINVAL, fmt::format("cannot read the tracepoints of '{}'", path), "the file is damaged",
                "build it again");
  }
  for (Elf_Scn* section = nullptr; (section = ::elf_nextscn(elf.get(), section)) != nullptr;) {
    GElf_Shdr about;
    if (::gelf_getshdr(section, &about) == nullptr) continue;
    if (about.sh_type == SHT_NOTE) read_usdt_notes(elf.get(), ::elf_getdata(section, nullptr), file);
    if (about.sh_type == SHT_DYNAMIC)
      read_dynamic_section(elf.get(), ::elf_getdata(section, nullptr), about.sh_link, file);
  }
  return file;
}

}  // namespace weft::capture
