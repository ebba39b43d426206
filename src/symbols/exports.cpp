#include "symbols/exports.hpp"

#include <gelf.h>

namespace weft::symbols {

void for_each_export(const ElfFile& file,
                     const std::function<void(std::string_view name, uint64_t address)>& visit) {
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(file.handle(), section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr || header.sh_type != SHT_DYNSYM) continue;
    Elf_Data* const data = elf_getdata(section, nullptr);
    GElf_Sym symbol;
    for (int index = 0; gelf_getsym(data, index, &symbol) != nullptr; ++index) {
      const char* const name = elf_strptr(file.handle(), header.sh_link, symbol.st_name);
      if (name != nullptr && symbol.st_shndx != SHN_UNDEF) visit(name, symbol.st_value);
    }
  }
}

}  // namespace weft::symbols
