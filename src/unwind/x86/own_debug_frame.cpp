#include "unwind/x86/own_debug_frame.hpp"

#include <elf.h>
#include <fcntl.h>

#include "unwind/x86/system_call.hpp"

#ifdef __x86_64__
namespace weft::unwind {
namespace {

/// `file` ends with its section headers.
Region find_debug_frame(const Region& file, const Elf64_Ehdr& header) {
  constexpr char wanted[] = ".debug_frame";
  const auto section_at = [&](size_t index) {
    return Cursor(file, header.e_shoff + index * sizeof(Elf64_Shdr)).read<Elf64_Shdr>();
  };
  const uint64_t names = section_at(header.e_shstrndx).sh_offset;
  for (size_t index = 0; index < header.e_shnum; ++index) {
    const Elf64_Shdr section = section_at(index);
    const uint64_t name = names + section.sh_name;
    if (name < file.size - sizeof wanted && __builtin_memcmp(file.bytes + name, wanted, sizeof wanted) == 0 &&
        (section.sh_flags & SHF_COMPRESSED) == 0 && section.sh_offset < file.size &&
        section.sh_size <= file.size - section.sh_offset)
      return {file.bytes + section.sh_offset, 0, section.sh_size};
  }
  return {};
}

/// Whether the file starts as the module does, as far as its build id or its program headers.
bool is_file_of(const OwnModule& module, const Region& file) {
  const uint64_t end = module.build_id != nullptr
                           ? address_of(module.build_id) + module.build_id_size
                           : address_of(module.segments) + module.segment_count * sizeof(Elf64_Phdr);
  const uint64_t size = end - module.begin;
  return size <= 4096 && size <= file.size &&
         __builtin_memcmp(file.bytes, reinterpret_cast<const void*>(module.begin), size) == 0;
}

}  // namespace

Rule find_rule_in_file(const OwnModule& module, const char* path, uint64_t address) {
  const long descriptor = system_call(SYS_openat, static_cast<uint64_t>(AT_FDCWD), address_of(path),
                                      O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return {};
  Elf64_Ehdr header{};
  system_call(SYS_read, descriptor, address_of(&header), sizeof header);
  const uint64_t size = header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr);
  const long mapped = header.e_shnum == 0 ? -1 : map_file(descriptor, size);
  system_call(SYS_close, descriptor);
  if (mapped < 0) return {};

  Rule rule;
  const Region file = {reinterpret_cast<const uint8_t*>(mapped), 0, size};
  // Reading beyond the end of a file that is still being written would raise SIGBUS.
  if (is_readable((mapped + size - 1) & ~uint64_t{7}) && is_file_of(module, file)) {
    const Region frames = find_debug_frame(file, header);
    const uint64_t in_file = address - module.bias;
    Fde fde;
    for (uint64_t entry = 0; read_debug_fde(frames, entry, fde); entry = fde.next_entry) {
      if (in_file < fde.begin || in_file >= fde.end) continue;
      rule = rule_from(fde, in_file);
      break;
    }
  }
  system_call(SYS_munmap, mapped, size);
  return rule;
}

}  // namespace weft::unwind
#endif
