#include "unwind/x86/own_modules.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>

#include <atomic>
#include <cerrno>
#include <span>

#include "unwind/x86/own_debug_frame.hpp"
#include "unwind/x86/system_call.hpp"

#ifdef DLFO_STRUCT_HAS_EH_DBASE
// This is a weak reference, so that a library that was built with a newer glibc still links with 2.34.
#pragma weak _dl_find_object
#endif

#ifdef __x86_64__
namespace weft::unwind {
namespace {

constexpr uint64_t page_bytes = 4096;
constexpr char program_link[] = "/proc/self/exe";

std::span<const Elf64_Phdr> segments_of(const OwnModule& module) {
  return {static_cast<const Elf64_Phdr*>(module.segments), module.segment_count};
}

Region region_at(uint64_t address, uint64_t size) {
  return {reinterpret_cast<const uint8_t*>(address), address, size};
}

/// The segment's alignment is ignored, since mold puts notes that are padded to 4 bytes in one aligned to 8.
void find_build_id(OwnModule& module) {
  for (const Elf64_Phdr& segment : segments_of(module)) {
    if (segment.p_type != PT_NOTE) continue;
    const uint64_t begin = module.bias + segment.p_vaddr;
    for (uint64_t offset = 0; offset + sizeof(Elf64_Nhdr) + 12 <= segment.p_filesz;) {
      const auto* const note = reinterpret_cast<const Elf64_Nhdr*>(begin + offset);
      const char* const content = reinterpret_cast<const char*>(note + 1) + 4;
      offset += sizeof *note + ((note->n_namesz + 3UL) & ~3UL) + ((note->n_descsz + 3UL) & ~3UL);
      if (note->n_type != NT_GNU_BUILD_ID || note->n_namesz != 4 || note->n_descsz < 8 ||
          note->n_descsz > 64 || offset > segment.p_filesz) {
        continue;
      }
      module.build_id = content;
      module.build_id_size = note->n_descsz;
      __builtin_memcpy(&module.identity, content, sizeof module.identity);
      return;
    }
  }
}

/// The program itself, which is never unloaded, and so is described once.
struct Program {
  OwnModule module;
  Region frames;  ///< Only where there is no .eh_frame_hdr, as in a static program.
  char path[512];
};
constinit Program program{};
enum State : uint8_t { unread, being_read, ready };
constinit std::atomic<State> program_state{unread};

/// No program header locates .eh_frame, so this reads the file's section headers.
Region find_frames_section(uint64_t bias) {
  const long file = system_call(SYS_open, address_of(program_link), O_RDONLY | O_CLOEXEC);
  if (file < 0) return {};
  const auto read = [file](auto& value, uint64_t offset) {
    return system_call(SYS_pread64, file, address_of(&value), sizeof value, offset) == sizeof value;
  };
  Region frames;
  Elf64_Ehdr header{};
  Elf64_Shdr names{};
  Elf64_Shdr section{};
  if (read(header, 0) && read(names, header.e_shoff + header.e_shstrndx * sizeof names)) {
    for (size_t index = 0; index < header.e_shnum && read(section, header.e_shoff + index * sizeof section);
         ++index) {
      char name[sizeof ".eh_frame"] = {};
      if (read(name, names.sh_offset + section.sh_name) &&
          __builtin_memcmp(name, ".eh_frame", sizeof name) == 0) {
        frames = region_at(bias + section.sh_addr, section.sh_size);
      }
    }
  }
  system_call(SYS_close, file);
  return frames;
}

void describe_program() {
  OwnModule& module = program.module;
  const int saved_errno = errno;
  module.segments = reinterpret_cast<const void*>(getauxval(AT_PHDR));
  module.segment_count = getauxval(AT_PHNUM);
  const auto* const started_as = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  const bool has_loader = getauxval(AT_BASE) != 0;
  errno = saved_errno;

  uint64_t low = UINT64_MAX;
  uint64_t high = 0;
  uint64_t headers_address = 0;
  bool has_header = false;
  bool wants_loader = false;
  for (const Elf64_Phdr& segment : segments_of(module)) {
    has_header |= segment.p_type == PT_GNU_EH_FRAME;
    wants_loader |= segment.p_type == PT_INTERP;
    if (segment.p_type == PT_PHDR) headers_address = segment.p_vaddr;
    if (segment.p_type != PT_LOAD) continue;
    if (segment.p_offset == 0 && headers_address == 0) headers_address = segment.p_vaddr + sizeof(Elf64_Ehdr);
    if (segment.p_vaddr < low) low = segment.p_vaddr;
    if (segment.p_vaddr + segment.p_filesz > high) high = segment.p_vaddr + segment.p_filesz;
  }
  if (high == 0) return;
  module.bias = address_of(module.segments) - headers_address;
  module.begin = module.bias + low;
  module.size = high - low;
  module.identity = 1;
  find_build_id(module);
  // If the program was started by running the loader, /proc/self/exe names the loader.
  const bool has_link =
      has_loader == wants_loader && system_call(SYS_readlink, address_of(program_link),
                                                address_of(program.path), sizeof program.path - 1) > 0;
  module.path = has_link || started_as == nullptr ? program.path : started_as;
  if (!has_header && has_link) program.frames = find_frames_section(module.bias);
}

bool has_program() {
  State state = program_state.load(std::memory_order_acquire);
  if (state != unread || !program_state.compare_exchange_strong(state, being_read)) return state == ready;
  describe_program();
  program_state.store(ready, std::memory_order_release);
  return true;
}

bool find_library([[maybe_unused]] uint64_t address, [[maybe_unused]] OwnModule& module) {
#ifdef DLFO_STRUCT_HAS_EH_DBASE
  dl_find_object found;
  if (&_dl_find_object == nullptr || _dl_find_object(reinterpret_cast<void*>(address), &found) != 0)
    return false;
  const uint64_t begin = address_of(found.dlfo_map_start);
  const auto* const header = static_cast<const Elf64_Ehdr*>(found.dlfo_map_start);
  if (__builtin_memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
      header->e_phoff + header->e_phnum * sizeof(Elf64_Phdr) > page_bytes) {
    return false;
  }
  module = {.begin = begin,
            .size = address_of(found.dlfo_map_end) - begin,
            .bias = found.dlfo_link_map->l_addr,
            .path = found.dlfo_link_map->l_name,
            .segments = reinterpret_cast<const void*>(begin + header->e_phoff),
            .segment_count = header->e_phnum};
  find_build_id(module);
  return true;
#else
  // Before glibc 2.35, every way to find a library takes the loader's lock.
  return false;
#endif
}

}  // namespace

bool find_own_module(uint64_t address, OwnModule& module) {
  if (!has_program() || !program.module.holds(address)) return find_library(address, module);
  module = program.module;
  return true;
}

Rule find_own_rule(const OwnModule& module, uint64_t address) {
  Tables tables;
  for (const Elf64_Phdr& segment : segments_of(module)) {
    if (segment.p_type == PT_GNU_EH_FRAME)
      tables.header = region_at(module.bias + segment.p_vaddr, segment.p_filesz);
  }
  const bool has_header = tables.header.size != 0;
  const bool is_program = has_program() && program.module.holds(address);
  if (!has_header && is_program) tables.frames = program.frames;
  const uint64_t frames_address = has_header ? frames_address_in(tables.header) : 0;
  for (const Elf64_Phdr& segment : segments_of(module)) {
    const Region region = region_at(module.bias + segment.p_vaddr, segment.p_filesz);
    if (has_header && segment.p_type == PT_LOAD && frames_address - region.address < region.size)
      tables.frames = region;
  }
  const Rule rule = find_rule(tables, address);
  // The rules of a module without an identity are not cached, so its file would be read for every stack.
  if (rule.step != Step::none || module.identity == 0) return rule;
  return find_rule_in_file(module, is_program && module.path == program.path ? program_link : module.path,
                           address);
}

}  // namespace weft::unwind
#endif
