#include "runtime/loaded_modules.hpp"

#include <link.h>
#include <sys/auxv.h>

#include "runtime/module.hpp"

namespace weft::runtime {
namespace {

struct ModuleScan {
  LoadedModules found{};
  unsigned modules_seen = 0;
  bool is_programs_list = false;
  bool has_seen_self = false;
};

/// Notes are padded to 4 bytes whatever the segment's alignment. mold puts them in one segment with
/// .note.gnu.property, which is aligned to 8 but needs no padding.
const wire::Control* control_in(const char* notes, size_t size) {
  const auto aligned = [](size_t offset) { return (offset + 3) & ~size_t{3}; };
  for (size_t offset = 0; offset + sizeof(ElfW(Nhdr)) <= size;) {
    const auto* const header = reinterpret_cast<const ElfW(Nhdr)*>(notes + offset);
    const size_t body = aligned(offset + sizeof *header + header->n_namesz);
    offset = aligned(body + header->n_descsz);
    if (offset > size || header->n_type != wire::note_type || header->n_namesz != sizeof wire::note_owner ||
        header->n_descsz < sizeof(wire::Note) ||
        std::memcmp(header + 1, wire::note_owner, header->n_namesz) != 0) {
      continue;
    }
    const auto* const note = reinterpret_cast<const wire::Note*>(notes + body);
    if (note->version != wire::layout_version) return nullptr;
    return reinterpret_cast<const wire::Control*>(reinterpret_cast<intptr_t>(&note->control_offset) +
                                                  note->control_offset);
  }
  return nullptr;
}

const wire::Control* control_of(const dl_phdr_info& module) {
  for (const ElfW(Phdr)* segment = module.dlpi_phdr; segment != module.dlpi_phdr + module.dlpi_phnum;
       ++segment) {
    if (segment->p_type != PT_NOTE) continue;
    const auto* const notes = reinterpret_cast<const char*>(module.dlpi_addr + segment->p_vaddr);
    if (const auto* control = control_in(notes, segment->p_memsz)) return control;
  }
  return nullptr;
}

int visit(dl_phdr_info* module, size_t, void* data) {
  ModuleScan& scan = *static_cast<ModuleScan*>(data);
  const bool is_first = scan.modules_seen++ == 0;
  // dlmopen starts lists of its own.
  if (is_first)
    scan.is_programs_list = reinterpret_cast<uintptr_t>(module->dlpi_phdr) == ::getauxval(AT_PHDR);

  const wire::Control* const control = control_of(*module);
  if (control == &weft_detail_control) {
    scan.has_seen_self = true;
    scan.found.has_thread_storage = module->dlpi_tls_data != nullptr;
    scan.found.precedes_loader = is_first && scan.is_programs_list;
  } else if (control != nullptr && control->is_started != 0 && scan.found.started_control == nullptr) {
    scan.found.started_control = control;
  } else if (scan.has_seen_self && scan.is_programs_list && module->dlpi_addr == ::getauxval(AT_BASE)) {
    scan.found.precedes_loader = scan.found.precedes_loader || module->dlpi_addr != 0;
  }
  return 0;
}

}  // namespace

LoadedModules scan_loaded_modules() {
  ModuleScan scan;
  ::dl_iterate_phdr(visit, &scan);
  return scan.found;
}

}  // namespace weft::runtime
