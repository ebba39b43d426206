#include "symbols/function_table.hpp"

#include <gelf.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_map>

#include "symbols/x86/linkage.hpp"

namespace weft::symbols {
namespace {

constexpr GElf_Versym hidden_version = 0x8000;

template <class Visit>
void for_each_section(const ElfFile& file, uint32_t type, Visit visit) {
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(file.handle(), section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr || header.sh_type != type) continue;
    if (Elf_Data* const data = elf_getdata(section, nullptr)) visit(header, data);
  }
}

/// Assembly often gives no size. Such a function may reach to the end of its section, until sort() finds
/// the next one.
uint64_t size_to_section_end(const ElfFile& file, const GElf_Sym& symbol) {
  GElf_Shdr header;
  if (gelf_getshdr(elf_getscn(file.handle(), symbol.st_shndx), &header) == nullptr) return 0;
  const uint64_t offset = symbol.st_value - header.sh_addr;
  return (header.sh_flags & SHF_EXECINSTR) != 0 && offset < header.sh_size ? header.sh_size - offset : 0;
}

constexpr uint64_t open_ended = uint64_t{1} << 63;

auto name_preference(const Function& function) {
  return std::tuple(function.address, function.size >= open_ended, function.symbol.find_first_not_of('_'),
                    function.is_local, function.symbol.size(), function.symbol, function.is_old_version);
}

/// The name of the function that the loader puts in each slot of the global offset table.
std::map<uint64_t, std::string_view> slot_names(const ElfFile& file, const FunctionTable& table) {
  std::map<uint64_t, std::string_view> names;
  for_each_section(file, SHT_RELA, [&](const GElf_Shdr& header, Elf_Data* data) {
    Elf_Scn* const section = elf_getscn(file.handle(), header.sh_link);
    GElf_Shdr symbols{};
    gelf_getshdr(section, &symbols);
    GElf_Rela relocation;
    for (int index = 0; gelf_getrela(data, index, &relocation) != nullptr; ++index) {
      const uint64_t type = GELF_R_TYPE(relocation.r_info);
      GElf_Sym symbol;
      if (x86::binds_ifunc(type)) {
        if (const Function* resolver = table.at(relocation.r_addend))
          names[relocation.r_offset] = resolver->symbol;
      } else if (x86::binds_symbol(type) &&
                 gelf_getsym(elf_getdata(section, nullptr), static_cast<int>(GELF_R_SYM(relocation.r_info)),
                             &symbol) != nullptr) {
        const char* const name = elf_strptr(file.handle(), symbols.sh_link, symbol.st_name);
        if (name != nullptr) names[relocation.r_offset] = name;
      }
    }
  });
  return names;
}

}  // namespace

FunctionTable::FunctionTable(const ElfFile& file, const ElfFile* debug_file, const GoTable* go_table) {
  add_symbols(file);
  if (debug_file != nullptr) add_symbols(*debug_file);
  sort();
  if (go_table != nullptr) add_go_functions(*go_table);
  if (file.is_x86_64()) add_stubs(file);
}

void FunctionTable::add_symbols(const ElfFile& file) {
  Elf_Data* versions = nullptr;
  for_each_section(file, SHT_GNU_versym, [&](const GElf_Shdr&, Elf_Data* data) { versions = data; });
  const auto add_table = [&](const GElf_Shdr& header, Elf_Data* data) {
    GElf_Sym symbol;
    for (int index = 0; gelf_getsym(data, index, &symbol) != nullptr; ++index) {
      const int type = GELF_ST_TYPE(symbol.st_info);
      const bool is_local = GELF_ST_BIND(symbol.st_info) == STB_LOCAL;
      const bool is_label = type == STT_NOTYPE && !is_local;
      if (symbol.st_shndx == SHN_UNDEF || (type != STT_FUNC && type != STT_GNU_IFUNC && !is_label)) continue;
      const char* const text = elf_strptr(file.handle(), header.sh_link, symbol.st_name);
      if (text == nullptr || *text == '\0') continue;
      uint64_t size = symbol.st_size & ~open_ended;
      if (size == 0 || is_label) {
        const uint64_t rest = size_to_section_end(file, symbol);
        if (rest == 0) continue;
        if (size == 0) size = rest | open_ended;
      }
      const std::string_view name = text;
      // mold has symbols for its stubs. add_stubs names those, as it does every linker's.
      if (file.is_x86_64() && (name.ends_with("$plt") || name.ends_with("$pltgot"))) continue;
      const size_t mark = name.find('@');
      GElf_Versym version = 0;
      if (header.sh_type == SHT_DYNSYM) gelf_getversym(versions, index, &version);
      const bool is_old_version = (version & hidden_version) != 0 ||
                                  (mark != std::string_view::npos && !name.substr(mark).starts_with("@@"));
      functions_.push_back({symbol.st_value, size, name.substr(0, mark), type == STT_GNU_IFUNC,
                            is_old_version, is_local, is_label});
    }
  };
  for_each_section(file, SHT_DYNSYM, add_table);
  for_each_section(file, SHT_SYMTAB, add_table);
}

void FunctionTable::add_go_functions(const GoTable& table) {
  std::vector<Function> unnamed;
  std::unordered_map<std::string_view, size_t> counts;
  for (size_t index = 0; index < table.size(); ++index) {
    const GoTable::Function function = table[index];
    if (const Function* const known = at(function.address);
        known != nullptr && known->address == function.address)
      continue;
    const uint64_t size = table.size_of(function);
    if (size == 0 || function.name.empty()) continue;
    unnamed.push_back({function.address, size, function.name});
    ++counts[function.name];
  }
  for (Function& function : unnamed) {
    // A wrapper between Go's two calling conventions has its function's name here, and a probe on both would
    // count a call twice. Go's linker tells them apart with this suffix.
    const std::vector<SourceFrame> source =
        counts[function.symbol] > 1 ? table.source_at(function.address) : std::vector<SourceFrame>();
    if (!source.empty() && source.back().file == "<autogenerated>")
      function.symbol = made_names_.emplace_back(std::string(function.symbol) + ".abi0");
    functions_.push_back(function);
  }
  if (!unnamed.empty()) sort();
}

void FunctionTable::add_stubs(const ElfFile& file) {
  const auto names = slot_names(file, *this);
  for (const std::string_view name : {".plt", ".plt.got", ".plt.sec"}) {
    const auto section = file.section(name);
    if (!section) continue;
    for (size_t offset = 0; offset < section->bytes.size(); offset += x86::Stub::alignment) {
      const auto stub = x86::read_stub(section->bytes.substr(offset), section->address + offset);
      if (!stub) continue;
      const auto found = names.find(stub->slot);
      if (found == names.end()) continue;
      made_names_.push_back(std::string(found->second) + "@plt");
      functions_.push_back({section->address + offset, stub->size, made_names_.back()});
    }
  }
  sort();
}

void FunctionTable::sort() {
  const auto is_before = [](const Function& left, const Function& right) {
    return left.address != right.address ? left.address < right.address
                                         : name_preference(left) < name_preference(right);
  };
  // std::sort is at its slowest on a sorted table with a few more entries at its end.
  const auto added = std::ranges::is_sorted_until(functions_, is_before);
  std::sort(added, functions_.end(), is_before);
  std::vector<Function> merged;
  merged.reserve(functions_.size());
  std::merge(functions_.begin(), added, added, functions_.end(), std::back_inserter(merged), is_before);
  functions_ = std::move(merged);
  const auto repeats = std::ranges::unique(functions_, [](const Function& left, const Function& right) {
    return left.address == right.address && left.symbol == right.symbol;
  });
  functions_.erase(repeats.begin(), repeats.end());
  for (Function& function : functions_) {
    if (function.size < open_ended) continue;
    function.size -= open_ended;
    const auto next = std::ranges::upper_bound(functions_, function.address, {}, &Function::address);
    if (next != functions_.end()) function.size = std::min(function.size, next->address - function.address);
  }
}

const Function* FunctionTable::at(uint64_t address) const {
  auto end = std::ranges::upper_bound(functions_, address, {}, &Function::address);
  // Assembly can have an entry point inside another function.
  for (int tries = 0; tries < 4 && end != functions_.begin(); ++tries) {
    const auto first =
        std::ranges::lower_bound(functions_.begin(), end, end[-1].address, {}, &Function::address);
    if (address - first->address < first->size) return &*first;
    end = first;
  }
  return nullptr;
}

}  // namespace weft::symbols
