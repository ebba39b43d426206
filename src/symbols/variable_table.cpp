#include "symbols/variable_table.hpp"

#include <gelf.h>

#include <algorithm>
#include <tuple>

#include "symbols/demangle.hpp"

namespace weft::symbols {

std::string Variable::name() const {
  std::string_view plain = symbol;
  for (const std::string_view mark : {".llvm.", ".lto_priv."}) plain = plain.substr(0, plain.find(mark));
  if (const size_t last = plain.find_last_not_of("0123456789");
      last != std::string_view::npos && plain[last] == '.')
    plain = plain.substr(0, last);
  std::string name = demangle(plain);
  constexpr std::string_view anonymous = "(anonymous namespace)::";
  for (size_t at = 0; (at = name.find(anonymous)) != std::string::npos;) name.erase(at, anonymous.size());
  constexpr size_t hash_length = std::string_view("::h0123456789abcdef").size();
  const bool has_hash = name.size() > hash_length && name.rfind("::h") == name.size() - hash_length &&
                        name.find_last_not_of("0123456789abcdef") == name.size() - hash_length + 2;
  if (has_hash) name.resize(name.size() - hash_length);
  return name;
}

VariableTable::VariableTable(const ElfFile& file, const ElfFile* debug_file) {
  add_symbols(file);
  if (debug_file != nullptr) add_symbols(*debug_file);
  // Of several names for one address, the most public is kept.
  std::ranges::sort(variables_, {}, [](const Variable& variable) {
    return std::tuple(variable.address, variable.symbol.find_first_not_of('_'), variable.symbol);
  });
  variables_.erase(std::ranges::unique(variables_, {}, &Variable::address).begin(), variables_.end());
}

void VariableTable::add_symbols(const ElfFile& file) {
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(file.handle(), section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr ||
        (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
      continue;
    Elf_Data* const data = elf_getdata(section, nullptr);
    GElf_Sym symbol;
    for (int index = 0; gelf_getsym(data, index, &symbol) != nullptr; ++index) {
      if (GELF_ST_TYPE(symbol.st_info) != STT_OBJECT || symbol.st_size == 0 || symbol.st_shndx == SHN_UNDEF ||
          symbol.st_shndx == SHN_ABS)
        continue;
      const char* const text = elf_strptr(file.handle(), header.sh_link, symbol.st_name);
      const std::string_view name = text != nullptr ? text : "";
      if (!name.empty())
        variables_.push_back({symbol.st_value, symbol.st_size, name.substr(0, name.find('@'))});
    }
  }
}

const Variable* VariableTable::at(uint64_t address) const {
  const auto after = std::ranges::upper_bound(variables_, address, {}, &Variable::address);
  return after != variables_.begin() && address - after[-1].address < after[-1].size ? &after[-1] : nullptr;
}

}  // namespace weft::symbols
