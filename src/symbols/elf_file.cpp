#include "symbols/elf_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <gelf.h>
#include <sys/stat.h>

namespace weft::symbols {
namespace {

bool has_libelf() {
  static const bool is_ready = elf_version(EV_CURRENT) != EV_NONE;
  return is_ready;
}

void add_notes(Elf_Data* data, uint64_t address, std::vector<ElfFile::Note>& notes) {
  if (data == nullptr) return;
  const char* const bytes = static_cast<const char*>(data->d_buf);
  GElf_Nhdr header;
  size_t owner = 0;
  size_t content = 0;
  for (size_t next = 0; (next = gelf_getnote(data, next, &header, &owner, &content)) != 0;) {
    const std::string_view name(bytes + owner, header.n_namesz);
    notes.push_back({name.substr(0, name.find('\0')),
                     header.n_type,
                     {bytes + content, header.n_descsz},
                     address + content});
  }
}

}  // namespace

std::unique_ptr<ElfFile> ElfFile::open(const std::string& path) {
  // A path can come from a trace, and opening a device or a pipe has effects of its own.
  struct stat status{};
  if (!has_libelf() || ::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return nullptr;
  std::unique_ptr<ElfFile> file(new ElfFile);
  file->descriptor_.reset(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file->descriptor_) return nullptr;
  file->elf_ = elf_begin(file->descriptor_.get(), ELF_C_READ_MMAP, nullptr);
  return file->read_headers() ? std::move(file) : nullptr;
}

std::unique_ptr<ElfFile> ElfFile::from_bytes(std::string bytes) {
  if (!has_libelf()) return nullptr;
  std::unique_ptr<ElfFile> file(new ElfFile);
  file->image_ = std::move(bytes);
  file->elf_ = elf_memory(file->image_.data(), file->image_.size());
  return file->read_headers() ? std::move(file) : nullptr;
}

ElfFile::~ElfFile() { elf_end(elf_); }

bool ElfFile::read_headers() {
  size_t count = 0;
  if (elf_kind(elf_) != ELF_K_ELF || elf_getphdrnum(elf_, &count) != 0) return false;
  for (size_t index = 0; index < count; ++index) {
    GElf_Phdr header;
    if (gelf_getphdr(elf_, static_cast<int>(index), &header) == nullptr) return false;
    segments_.push_back({header.p_type, header.p_flags, header.p_vaddr, header.p_offset, header.p_filesz});
  }
  for (const Note& note : notes()) {
    if (note.owner == "GNU" && note.type == NT_GNU_BUILD_ID) build_id_ = hexadecimal(note.bytes);
  }
  return true;
}

std::optional<ElfFile::Section> ElfFile::section(std::string_view name) const {
  size_t names = 0;
  if (elf_getshdrstrndx(elf_, &names) != 0) return std::nullopt;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_, section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr || header.sh_type == SHT_NOBITS) continue;
    const char* const found = elf_strptr(elf_, names, header.sh_name);
    if (found == nullptr || found != name || header.sh_offset > bytes().size()) continue;
    return Section{header.sh_addr, bytes().substr(header.sh_offset, header.sh_size),
                   (header.sh_flags & SHF_COMPRESSED) != 0};
  }
  return std::nullopt;
}

std::vector<ElfFile::Note> ElfFile::notes() const {
  std::vector<Note> notes;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_, section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) != nullptr && header.sh_type == SHT_NOTE) {
      add_notes(elf_getdata(section, nullptr), header.sh_addr, notes);
    }
  }
  if (!notes.empty()) return notes;
  for (const Segment& segment : segments_) {
    if (segment.type != PT_NOTE) continue;
    const auto offset = static_cast<int64_t>(segment.offset);
    add_notes(elf_getdata_rawchunk(elf_, offset, segment.file_size, ELF_T_NHDR), segment.address, notes);
  }
  return notes;
}

std::string_view ElfFile::bytes() const {
  size_t size = 0;
  const char* const start = elf_rawfile(elf_, &size);
  return {start, start == nullptr ? 0 : size};
}

std::string ElfFile::identity() const {
  struct stat status{};
  if (!build_id_.empty() || ::fstat(descriptor_.get(), &status) != 0) return build_id_;
  return fmt::format("t{}.{:09}.{}", status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_size);
}

bool ElfFile::has_identity(const std::string& wanted) const {
  const std::string own = identity();
  return own == wanted || own.substr(0, own.rfind('.')) == wanted;
}

uint64_t ElfFile::entry_address() const {
  GElf_Ehdr header;
  return gelf_getehdr(elf_, &header) != nullptr ? header.e_entry : 0;
}

std::string_view ElfFile::bytes_at(uint64_t address) const {
  for (const Segment& segment : segments_) {
    if (segment.type != PT_LOAD || address - segment.address >= segment.file_size ||
        segment.offset > bytes().size())
      continue;
    const std::string_view stored = bytes().substr(segment.offset, segment.file_size);
    return stored.substr(std::min<uint64_t>(address - segment.address, stored.size()));
  }
  return {};
}

uint16_t ElfFile::machine() const {
  GElf_Ehdr header;
  return gelf_getehdr(elf_, &header) != nullptr ? header.e_machine : EM_NONE;
}

size_t ElfFile::address_bytes() const { return gelf_getclass(elf_) == ELFCLASS64 ? 8 : 4; }
bool ElfFile::is_x86_64() const { return machine() == EM_X86_64 && address_bytes() == 8; }

std::optional<uint64_t> ElfFile::address_of_offset(uint64_t offset) const {
  for (const Segment& segment : segments_) {
    if (segment.type == PT_LOAD && offset - segment.offset < segment.file_size) {
      return offset - segment.offset + segment.address;
    }
  }
  return std::nullopt;
}

std::optional<uint64_t> ElfFile::offset_of_address(uint64_t address) const {
  for (const Segment& segment : segments_) {
    if (segment.type == PT_LOAD && address - segment.address < segment.file_size) {
      return address - segment.address + segment.offset;
    }
  }
  return std::nullopt;
}

std::string hexadecimal(std::string_view bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text;
  for (const unsigned char byte : bytes) text += {digits[byte >> 4], digits[byte & 15]};
  return text;
}

}  // namespace weft::symbols
