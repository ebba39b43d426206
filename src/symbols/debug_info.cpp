#include "symbols/debug_info.hpp"

#include <elfutils/libdwelf.h>
#include <fmt/core.h>
#include <gelf.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "symbols/decompressed_elf.hpp"
#include "symbols/demangle.hpp"
#include "symbols/dwarf_locals.hpp"
#include "symbols/dwarf_package.hpp"
#include "symbols/dwarf_signature.hpp"
#include "symbols/line_table.hpp"

namespace weft::symbols {
namespace {

using dwarf::number;
using dwarf::text;
using dwarf::walk;

constexpr std::string_view dwarf_prefix = ".debug_";

struct Range {
  uint64_t begin;
  uint64_t end;
  Dwarf_Die entry;
};

std::string_view symbol_of(const Dwarf_Die& entry) {
  for (const unsigned name : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name}) {
    if (const std::string_view symbol = text(entry, name); is_mangled(symbol)) return symbol;
  }
  return text(entry, DW_AT_name);
}

Declaration declaration_of(Dwarf_Die entry) {
  const char* const path = dwarf_decl_file(&entry);
  const std::string_view file = path == nullptr ? "" : path;
  return {symbol_of(entry), file.substr(file.rfind('/') + 1),
          static_cast<uint32_t>(number(entry, DW_AT_decl_line)), dwarf::flag(entry, DW_AT_external)};
}

void set_file(SourceFrame& frame, Dwarf_Die unit, uint64_t index) {
  Dwarf_Files* files = nullptr;
  dwarf_getsrcfiles(&unit, &files, nullptr);
  const char* const file = dwarf_filesrc(files, index, nullptr, nullptr);
  if (file == nullptr) return;
  const std::string_view folder = text(unit, DW_AT_comp_dir);
  frame.file = *file != '/' && folder.starts_with('/') ? std::string(folder) + "/" + file : file;
}

/// For libdw's last error.
std::string damage_warning() {
  return fmt::format(
      "its debug information cannot be read ({}), so lines and inlined functions may be missing; give a "
      "folder "
      "with a sound debug file with --symbols",
      dwarf_errmsg(-1));
}

class LibdwInfo final : public DebugInfo {
 public:
  LibdwInfo(DecompressedElf elf, const ElfFile& file, OtherFiles others, std::vector<std::string>& warnings)
      : elf_(std::move(elf)), file_(file), others_(std::move(others)), warnings_(warnings) {
    find_code_sections();
    find_shared_file();
    // clang writes no .debug_aranges, which is all that libdw would look at.
    if (!for_each_unit([&](const Dwarf_Die& unit) { add_ranges(unit, units_); }))
      warnings_.push_back(damage_warning());
    std::ranges::sort(units_, {}, &Range::begin);
    for (const Range& range : units_)
      max_ends_.push_back(std::max(range.end, max_ends_.empty() ? 0 : max_ends_.back()));
  }
  LibdwInfo(const LibdwInfo&) = delete;

  std::vector<SourceFrame> source_at(uint64_t address) override {
    const auto unit = unit_at(address);
    if (!unit) return {};
    std::vector<Dwarf_Die> scopes = scopes_at(address);
    std::vector<SourceFrame> frames(1);
    if (const LineTable::Row* const row = lines_of(*unit).at(address)) {
      frames[0].line = row->line;
      set_file(frames[0], *unit, row->file);
    }
    for (; !scopes.empty(); scopes.pop_back()) {
      const Dwarf_Die& scope = scopes.back();
      frames.back().function = demangle(symbol_of(scope));
      if (scopes.size() == 1) break;
      SourceFrame& caller = frames.emplace_back();
      caller.line = static_cast<uint32_t>(number(scope, DW_AT_call_line));
      set_file(caller, *unit, number(scope, DW_AT_call_file));
    }
    return frames;
  }

  std::vector<uint64_t> line_starts(uint64_t begin, uint64_t end) override {
    std::vector<uint64_t> addresses;
    if (const auto unit = unit_at(begin)) {
      for (const LineTable::Row& row : lines_of(*unit).between(begin, end)) addresses.push_back(row.address);
    }
    return addresses;
  }

  std::optional<Signature> signature_at(uint64_t address) override {
    const Range* const function = function_at(address);
    if (function == nullptr || function->begin != address) return std::nullopt;
    std::optional<Signature> signature = dwarf::read_signature(function->entry, address);
    const auto rows = lines_of(*unit_at(address)).between(address, function->end);
    const auto row = std::ranges::find_if(rows, &LineTable::Row::is_prologue_end);
    if (signature && row != rows.end()) signature->prologue_end = row->address;
    return signature;
  }

  std::optional<Declaration> declaration_at(uint64_t address) override {
    const Range* const function = function_at(address);
    return function != nullptr ? std::optional(declaration_of(function->entry)) : std::nullopt;
  }

  bool is_in_coroutine(uint64_t address) override {
    const std::vector<Dwarf_Die> scopes = scopes_at(address);
    if (scopes.empty()) return false;
    bool is_found = false;
    walk(dwarf::reference(scopes.back(), DW_AT_abstract_origin).value_or(scopes.back()),
         [&](Dwarf_Die& entry) {
           const std::string_view name = text(entry, DW_AT_name);
           is_found |= name == "__promise" || name == "__coro_frame" || name.starts_with("_Coro_");
           return dwarf_tag(&entry) == DW_TAG_lexical_block;
         });
    return is_found;
  }

  std::optional<std::string> member_at(const Variable& variable, uint64_t offset,
                                       uint64_t code_address) override {
    auto unit = unit_at(code_address);
    // Rust's locks are made of members with ordinary names.
    if (!unit || dwarf_srclang(&*unit) == DW_LANG_Rust) return std::nullopt;
    const std::optional<DataType> type = type_in(*unit, variable);
    // A futex is four bytes long.
    return type ? type->path_to(offset, sizeof(uint32_t)) : std::nullopt;
  }

  std::optional<DataType> type_of(const Variable& variable, std::optional<uint64_t> code_address) override {
    std::optional<DataType> type;
    if (!code_address) {
      for_each_unit([&](const Dwarf_Die& unit) {
        if (!type || type->size() == 0) type = type_in(unit, variable);
      });
    } else if (const auto unit = unit_at(*code_address)) {
      type = type_in(*unit, variable);
    }
    return type;
  }

  std::vector<Local> locals_at(uint64_t address, const ElfFile& code_file) override {
    const Range* const function = function_at(address);
    return function != nullptr ? dwarf::find_locals(function->entry, address, dwarf_, code_file)
                               : std::vector<Local>();
  }

  std::optional<uint64_t> go_member_offset(std::string_view structure, std::string_view member) override {
    std::optional<uint64_t> offset;
    for_each_unit([&](Dwarf_Die unit) {
      if (offset || dwarf_srclang(&unit) != DW_LANG_Go) return;
      walk(unit, [&](Dwarf_Die& entry) {
        const int tag = dwarf_tag(&entry);
        if (tag == DW_TAG_member && text(entry, DW_AT_name) == member)
          offset = number(entry, DW_AT_data_member_location);
        return tag == DW_TAG_structure_type && text(entry, DW_AT_name) == structure;
      });
    });
    return offset;
  }

  std::vector<InlinedCopy> inlined_copies(const std::function<bool(std::string_view)>& is_wanted) override {
    std::vector<InlinedCopy> copies;
    for_each_unit([&](const Dwarf_Die& unit) {
      walk(unit, [&](Dwarf_Die& entry) {
        if (dwarf_tag(&entry) != DW_TAG_inlined_subroutine || !is_wanted(symbol_of(entry))) return true;
        std::vector<Range> ranges;
        add_ranges(entry, ranges);
        if (!ranges.empty() && is_inside_its_function(entry, ranges[0].begin))
          copies.push_back({ranges[0].begin, declaration_of(entry)});
        return true;
      });
    });
    return copies;
  }

 private:
  std::optional<DataType> type_in(Dwarf_Die unit, const Variable& variable) {
    const Dwarf_Off key = dwarf_dieoffset(&unit);
    if (!variables_by_unit_.contains(key)) variables_by_unit_.emplace(key, entries_of(unit));
    return variables_by_unit_.at(key).type_of(variable);
  }

  /// The function that has the address, and then those that were inlined there.
  std::vector<Dwarf_Die> scopes_at(uint64_t address) {
    const Range* const function = function_at(address);
    if (function == nullptr) return {};
    std::vector<Dwarf_Die> scopes = {function->entry};
    walk(function->entry, [&](Dwarf_Die& entry) {
      const int tag = dwarf_tag(&entry);
      if (tag == DW_TAG_subprogram || dwarf_haspc(&entry, address) != 1) return false;
      if (tag == DW_TAG_inlined_subroutine) scopes.push_back(entry);
      return true;
    });
    return scopes;
  }

  /// With -gsplit-dwarf a unit's entries are in a file of their own, or in a package of those.
  Dwarf_Die entries_of(const Dwarf_Die& unit) {
    Dwarf_Die split{};
    dwarf_cu_info(unit.cu, nullptr, nullptr, nullptr, &split, nullptr, nullptr, nullptr);
    if (split.addr != nullptr) return split;
    const std::string_view name =
        text(unit, DW_AT_dwo_name).empty() ? text(unit, DW_AT_GNU_dwo_name) : text(unit, DW_AT_dwo_name);
    if (name.empty()) return unit;
    if (const auto open_package = std::exchange(others_.open_package, nullptr)) {
      if (auto package = open_package()) package_.emplace(std::move(package), file_);
    }
    if (const auto entries = package_ ? package_->entries_of(unit) : std::nullopt) return *entries;
    if (!std::exchange(lacks_split_unit_, true)) {
      warnings_.push_back(
          fmt::format("part of its debug information is in {}, which is missing or cannot be read, so "
                      "inlined functions are "
                      "not shown; put this build's .dwp file beside it, or give its folder with --symbols",
                      name));
    }
    return unit;
  }

  /// libdw itself looks only at the path in the link, and in /usr/lib/debug.
  void find_shared_file() {
    const char* name = nullptr;
    const void* id = nullptr;
    const ssize_t size = dwelf_dwarf_gnu_debugaltlink(dwarf_, &name, &id);
    if (size <= 0 || dwarf_getalt(dwarf_) != nullptr) return;
    shared_file_ =
        others_.open_shared(hexadecimal({static_cast<const char*>(id), static_cast<size_t>(size)}));
    if (Dwarf* const shared =
            shared_file_ ? shared_elf_.emplace(*shared_file_, dwarf_prefix).dwarf() : nullptr)
      return dwarf_setalt(dwarf_, shared);
    warnings_.push_back(
        fmt::format("part of its debug information is in {}, which is missing or cannot be read, so inlined "
                    "functions may "
                    "have no names; install the package that has it",
                    name));
  }

  void find_code_sections() {
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(file_.handle(), section)) != nullptr;) {
      GElf_Shdr header;
      if (gelf_getshdr(section, &header) != nullptr && (header.sh_flags & SHF_EXECINSTR) != 0)
        code_.push_back({header.sh_addr, header.sh_addr + header.sh_size});
    }
  }

  /// Linkers move the code that they discard to address 0, 1, -1 or -2.
  bool is_code(uint64_t address) const {
    return std::ranges::any_of(
        code_, [&](const Range& range) { return address >= range.begin && address < range.end; });
  }

  void add_ranges(Dwarf_Die entry, std::vector<Range>& ranges) const {
    Dwarf_Addr base = 0;
    Dwarf_Addr begin = 0;
    Dwarf_Addr end = 0;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(&entry, next, &base, &begin, &end)) > 0;) {
      if (begin < end && is_code(begin)) ranges.push_back({begin, end, entry});
    }
  }

  /// False if the units end in damage.
  bool for_each_unit(const std::function<void(const Dwarf_Die&)>& visit) {
    Dwarf_Die entry;
    uint8_t type = 0;
    int status = 0;
    bool has_units = false;
    for (Dwarf_CU* unit = nullptr;
         (status = dwarf_get_units(dwarf_, unit, &unit, nullptr, &type, &entry, nullptr)) == 0;) {
      has_units = true;
      // libdw takes a skeleton of DWARF 4 for a split unit if it has entries of its own.
      if (type == DW_UT_compile || type == DW_UT_skeleton || type == DW_UT_partial ||
          type == DW_UT_split_compile)
        visit(entry);
    }
    return status > 0 && has_units;
  }

  const LineTable& lines_of(Dwarf_Die unit) {
    const uint64_t offset =
        dwarf_hasattr(&unit, DW_AT_stmt_list) != 0 ? number(unit, DW_AT_stmt_list) : UINT64_MAX;
    return lines_by_offset_
        .try_emplace(offset, line_bytes_.substr(std::min<uint64_t>(offset, line_bytes_.size())),
                     [this](uint64_t address) { return is_code(address); })
        .first->second;
  }

  /// The ranges of discarded code start near 0 and can overlap another unit's. The line table says which unit
  /// really has the address.
  std::optional<Dwarf_Die> unit_at(uint64_t address) {
    std::optional<Dwarf_Die> without_line;
    size_t index = std::ranges::upper_bound(units_, address, {}, &Range::begin) - units_.begin();
    for (; index > 0 && address < max_ends_[index - 1]; --index) {
      const Range& unit = units_[index - 1];
      if (address >= unit.end) continue;
      const LineTable& lines = lines_of(unit.entry);
      if (lines.at(address) != nullptr) return unit.entry;
      if (!lines.is_discarded(unit.begin, unit.end)) without_line = unit.entry;
    }
    return without_line;
  }

  const Range* function_at(uint64_t address) {
    auto unit = unit_at(address);
    if (!unit) return nullptr;
    const auto [place, is_new] = functions_by_unit_.try_emplace(dwarf_dieoffset(&*unit));
    std::vector<Range>& functions = place->second;
    if (is_new) {
      walk(entries_of(*unit), [&](Dwarf_Die& entry) {
        if (dwarf_tag(&entry) == DW_TAG_subprogram) add_ranges(entry, functions);
        return true;
      });
      const LineTable& lines = lines_of(*unit);
      std::erase_if(functions,
                    [&](const Range& range) { return lines.is_discarded(range.begin, range.end); });
      std::ranges::sort(functions, {}, &Range::begin);
    }
    const auto after = std::ranges::upper_bound(functions, address, {}, &Range::begin);
    return after != functions.begin() && address < after[-1].end ? &after[-1] : nullptr;
  }

  /// An inlined copy in discarded code can have an address that belongs to another function.
  bool is_inside_its_function(const Dwarf_Die& copy, uint64_t address) {
    const Range* const function = function_at(address);
    bool is_inside = false;
    if (function == nullptr) return false;
    walk(function->entry, [&](Dwarf_Die& entry) { return !(is_inside |= entry.addr == copy.addr); });
    return is_inside;
  }

  std::unique_ptr<ElfFile> shared_file_;
  std::optional<DecompressedElf> shared_elf_;
  DecompressedElf elf_;
  Dwarf* dwarf_ = elf_.dwarf();
  const ElfFile& file_;
  OtherFiles others_;
  std::vector<std::string>& warnings_;
  std::optional<DwarfPackage> package_;
  bool lacks_split_unit_ = false;
  std::string_view line_bytes_ = elf_.section(".debug_line");
  std::vector<Range> code_;  ///< The sections that hold instructions.
  std::vector<Range> units_;
  std::vector<uint64_t> max_ends_;  ///< For each of `units_`, the highest end so far.
  std::unordered_map<uint64_t, LineTable> lines_by_offset_;
  std::unordered_map<Dwarf_Off, std::vector<Range>> functions_by_unit_;
  std::unordered_map<Dwarf_Off, dwarf::UnitVariables> variables_by_unit_;
};

}  // namespace

std::unique_ptr<DebugInfo> DebugInfo::open(const ElfFile& file, OtherFiles others,
                                           std::vector<std::string>& warnings) {
  if (file.descriptor() < 0 || (!file.section(".debug_info") && !file.section(".zdebug_info")))
    return nullptr;
  DecompressedElf elf(file, dwarf_prefix);
  if (elf.dwarf() != nullptr)
    return std::make_unique<LibdwInfo>(std::move(elf), file, std::move(others), warnings);
  warnings.push_back(damage_warning());
  return nullptr;
}

}  // namespace weft::symbols
