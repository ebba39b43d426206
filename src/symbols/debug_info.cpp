#include "symbols/debug_info.hpp"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <unordered_map>

#include "symbols/demangle.hpp"

namespace weft::symbols {
namespace {

constexpr int max_nesting = 256;

struct Range {
  uint64_t begin;
  uint64_t end;
  Dwarf_Die entry;
};

void add_ranges(Dwarf_Die entry, std::vector<Range>& ranges) {
  Dwarf_Addr base = 0;
  Dwarf_Addr begin = 0;
  Dwarf_Addr end = 0;
  for (ptrdiff_t next = 0; (next = dwarf_ranges(&entry, next, &base, &begin, &end)) > 0;) {
    // The linker moves the code that it discards to address 0 or 1.
    if (begin > 1 && begin < end) ranges.push_back({begin, end, entry});
  }
}

std::optional<Dwarf_Die> entry_at(const std::vector<Range>& ranges, uint64_t address) {
  const auto after = std::ranges::upper_bound(ranges, address, {}, &Range::begin);
  if (after == ranges.begin() || address >= after[-1].end) return std::nullopt;
  return after[-1].entry;
}

/// Visits what lies below `parent`, going deeper wherever `visit` returns true.
void walk(Dwarf_Die parent, const std::function<bool(Dwarf_Die&)>& visit, int depth = 0) {
  Dwarf_Die child;
  if (depth > max_nesting || dwarf_child(&parent, &child) != 0) return;
  do {
    if (visit(child)) walk(child, visit, depth + 1);
  } while (dwarf_siblingof(&child, &child) == 0);
}

uint64_t number(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr_integrate(&entry, name, &attribute), &value);
  return value;
}

const char* text(Dwarf_Die& entry, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr_integrate(&entry, name, &attribute));
}

std::string_view symbol_of(Dwarf_Die& entry) {
  for (const unsigned name : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name}) {
    const char* const symbol = text(entry, name);
    if (symbol != nullptr && std::string_view(symbol).starts_with("_Z")) return symbol;
  }
  const char* const plain = text(entry, DW_AT_name);
  return plain == nullptr ? "" : plain;
}

std::optional<Dwarf_Die> type_of(Dwarf_Die entry) {
  Dwarf_Attribute attribute;
  Dwarf_Die type;
  if (dwarf_formref_die(dwarf_attr_integrate(&entry, DW_AT_type, &attribute), &type) == nullptr) return {};
  return type;
}

/// A pointer to mutable characters is often a buffer that has yet to be filled.
bool points_to_text(const Dwarf_Die& pointer) {
  auto target = type_of(pointer);
  if (!target || dwarf_tag(&*target) != DW_TAG_const_type || dwarf_peel_type(&*target, &*target) != 0)
    return false;
  const char* const name = dwarf_diename(&*target);
  return name != nullptr && std::string_view(name) == "char";
}

Parameter describe(Dwarf_Die type) {
  using Kind = Parameter::Kind;
  if (dwarf_peel_type(&type, &type) != 0) return {};
  const int tag = dwarf_tag(&type);
  if (tag == DW_TAG_pointer_type) return {.kind = points_to_text(type) ? Kind::text : Kind::pointer};
  if (tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type) return {.kind = Kind::pointer};
  const uint64_t size = number(type, DW_AT_byte_size);
  if ((tag != DW_TAG_base_type && tag != DW_TAG_enumeration_type) || size == 0 || size > 8) {
    return {.size = static_cast<uint8_t>(std::min<uint64_t>(size, UINT8_MAX))};
  }
  const uint64_t encoding = number(type, DW_AT_encoding);
  if (encoding == DW_ATE_complex_float) return {};
  Kind kind = Kind::signed_integer;
  if (encoding == DW_ATE_unsigned || encoding == DW_ATE_unsigned_char || encoding == DW_ATE_UTF) {
    kind = Kind::unsigned_integer;
  }
  if (encoding == DW_ATE_boolean) kind = Kind::boolean;
  if (encoding == DW_ATE_float) kind = Kind::floating;
  return {.kind = kind, .size = static_cast<uint8_t>(size)};
}

void set_file(SourceFrame& frame, Dwarf_Die& unit, const char* file) {
  if (file == nullptr) return;
  const char* const folder = text(unit, DW_AT_comp_dir);
  frame.file = *file != '/' && folder != nullptr && *folder == '/' ? std::string(folder) + "/" + file : file;
}

class LibdwInfo final : public DebugInfo {
 public:
  explicit LibdwInfo(Dwarf* dwarf) : dwarf_(dwarf) {
    // clang writes no .debug_aranges, which is all that libdw would look at.
    for_each_unit([&](const Dwarf_Die& unit) { add_ranges(unit, units_); });
    std::ranges::sort(units_, {}, &Range::begin);
  }
  LibdwInfo(const LibdwInfo&) = delete;
  ~LibdwInfo() override { dwarf_end(dwarf_); }

  std::vector<SourceFrame> source_at(uint64_t address) override {
    auto unit = entry_at(units_, address);
    if (!unit) return {};
    std::vector<Dwarf_Die> scopes;
    if (const auto function = function_at(address)) {
      scopes.push_back(*function);
      walk(*function, [&](Dwarf_Die& entry) {
        const int tag = dwarf_tag(&entry);
        if (tag == DW_TAG_subprogram || dwarf_haspc(&entry, address) != 1) return false;
        if (tag == DW_TAG_inlined_subroutine) scopes.push_back(entry);
        return true;
      });
    }

    std::vector<SourceFrame> frames(1);
    if (Dwarf_Line* const line = dwarf_getsrc_die(&*unit, address)) {
      int line_number = 0;
      dwarf_lineno(line, &line_number);
      frames[0].line = static_cast<uint32_t>(line_number);
      set_file(frames[0], *unit, dwarf_linesrc(line, nullptr, nullptr));
    }
    Dwarf_Files* files = nullptr;
    dwarf_getsrcfiles(&*unit, &files, nullptr);
    for (; !scopes.empty(); scopes.pop_back()) {
      Dwarf_Die& scope = scopes.back();
      frames.back().function = demangle(symbol_of(scope));
      if (scopes.size() == 1) break;
      SourceFrame& caller = frames.emplace_back();
      caller.line = static_cast<uint32_t>(number(scope, DW_AT_call_line));
      set_file(caller, *unit, dwarf_filesrc(files, number(scope, DW_AT_call_file), nullptr, nullptr));
    }
    return frames;
  }

  std::optional<Signature> signature_at(uint64_t address) override {
    auto function = function_at(address);
    Dwarf_Die unit;
    if (!function || dwarf_diecu(&*function, &unit, nullptr, nullptr) == nullptr) return std::nullopt;
    // The assembler describes every function as having no parameters.
    if (dwarf_srclang(&unit) == DW_LANG_Mips_Assembler) return std::nullopt;
    Signature signature;
    if (const auto type = type_of(*function)) signature.result = describe(*type);
    walk(*function, [&](Dwarf_Die& entry) {
      if (dwarf_tag(&entry) != DW_TAG_formal_parameter)
        return dwarf_tag(&entry) == DW_TAG_GNU_formal_parameter_pack;
      const auto type = type_of(entry);
      signature.parameters.push_back(type ? describe(*type) : Parameter{});
      if (const char* name = text(entry, DW_AT_name)) signature.parameters.back().name = name;
      return false;
    });
    return signature;
  }

  std::vector<uint64_t> inlined_copies(const std::function<bool(std::string_view)>& is_wanted) override {
    std::vector<uint64_t> addresses;
    for_each_unit([&](const Dwarf_Die& unit) {
      walk(unit, [&](Dwarf_Die& entry) {
        if (dwarf_tag(&entry) != DW_TAG_inlined_subroutine || !is_wanted(symbol_of(entry))) return true;
        std::vector<Range> ranges;
        add_ranges(entry, ranges);
        if (!ranges.empty()) addresses.push_back(ranges[0].begin);
        return true;
      });
    });
    return addresses;
  }

 private:
  void for_each_unit(const std::function<void(const Dwarf_Die&)>& visit) {
    Dwarf_Die entry;
    uint8_t type = 0;
    for (Dwarf_CU* unit = nullptr;
         dwarf_get_units(dwarf_, unit, &unit, nullptr, &type, &entry, nullptr) == 0;) {
      if (type == DW_UT_compile || type == DW_UT_skeleton || type == DW_UT_partial) visit(entry);
    }
  }

  std::optional<Dwarf_Die> function_at(uint64_t address) {
    auto unit = entry_at(units_, address);
    if (!unit) return std::nullopt;
    const auto [place, is_new] = functions_by_unit_.try_emplace(dwarf_dieoffset(&*unit));
    std::vector<Range>& functions = place->second;
    if (is_new) {
      // With -gsplit-dwarf the entries are in a file of their own.
      Dwarf_Die split{};
      dwarf_cu_info(unit->cu, nullptr, nullptr, nullptr, &split, nullptr, nullptr, nullptr);
      walk(split.addr != nullptr ? split : *unit, [&](Dwarf_Die& entry) {
        if (dwarf_tag(&entry) == DW_TAG_subprogram) add_ranges(entry, functions);
        return true;
      });
      std::ranges::sort(functions, {}, &Range::begin);
    }
    return entry_at(functions, address);
  }

  Dwarf* dwarf_;
  std::vector<Range> units_;
  std::unordered_map<Dwarf_Off, std::vector<Range>> functions_by_unit_;
};

}  // namespace

std::unique_ptr<DebugInfo> DebugInfo::open(const ElfFile& file) {
  if (!file.section(".debug_info") && !file.section(".zdebug_info")) return nullptr;
  // Given a descriptor, libdw reads a copy of its own, so decompressing changes nothing under other users.
  Dwarf* const dwarf = file.descriptor() >= 0 ? dwarf_begin(file.descriptor(), DWARF_C_READ) : nullptr;
  return dwarf == nullptr ? nullptr : std::make_unique<LibdwInfo>(dwarf);
}

}  // namespace weft::symbols
