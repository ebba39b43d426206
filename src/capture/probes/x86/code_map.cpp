#include "capture/probes/x86/code_map.hpp"

#include <elf.h>

#include <algorithm>

#include "base/bytes.hpp"
#include "symbols/go_types.hpp"
#include "symbols/lookup.hpp"

namespace weft::capture {
namespace {

using unwind::Cursor;

constexpr uint8_t omitted_encoding = 0xff;

unwind::Region region_at(std::string_view bytes, uint64_t address) {
  return {reinterpret_cast<const uint8_t*>(bytes.data()), address, bytes.size()};
}

/// The pointer encoding of LSDA addresses, from the CIE at `address`.
uint8_t exception_table_encoding(const unwind::Region& frames, uint64_t address) {
  Cursor cursor(frames, address + 2 * sizeof(uint32_t));
  const auto version = cursor.read<uint8_t>();
  std::string letters;
  while (const char letter = cursor.read<char>()) letters += letter;
  if (version >= 4) cursor.take(2);
  // Skip the code and data alignment factors, the return address register and the augmentation data's size.
  for (int skipped = 0; skipped < 4; ++skipped) cursor.read_unsigned();
  for (const char letter : letters) {
    if (letter == 'L') return cursor.read<uint8_t>();
    if (letter == 'R') cursor.read<uint8_t>();
    if (letter == 'P') cursor.read_pointer(cursor.read<uint8_t>() & 0x0f);
  }
  return omitted_encoding;
}

/// The address of the LSDA of the FDE at `address`, or 0.
uint64_t exception_table_of(const unwind::Region& frames, uint64_t address, uint8_t code_encoding) {
  Cursor cursor(frames, address + sizeof(uint32_t));
  const uint64_t origin = cursor.address();
  const uint8_t encoding = exception_table_encoding(frames, origin - cursor.read<uint32_t>());
  cursor.read_pointer(code_encoding);
  cursor.read_pointer(code_encoding & 0x0f);
  cursor.read_unsigned();
  if (encoding == omitted_encoding || Cursor(cursor).read_pointer(encoding & 0x0f) == 0) return 0;
  return cursor.read_pointer(encoding);
}

}  // namespace

CodeMap::CodeMap(symbols::Binary& binary) : binary_(binary) {
  if (const auto section = binary.file().section(".eh_frame"))
    frames_ = region_at(section->bytes, section->address);
  unwind::Fde fde;
  for (uint64_t entry = frames_.address; read_fde(frames_, entry, fde); entry = fde.next_entry) {
    if (fde.begin < fde.end) fdes_.emplace_back(fde.begin, entry);
  }
  std::ranges::sort(fdes_);

  has_go_registers_ = binary.go_table() != nullptr;
  for (const symbols::Function& function : binary.functions().all()) {
    is_go_ |= function.symbol.starts_with("runtime.morestack");
    has_go_registers_ |= function.symbol.ends_with(".abi0");
  }
}

bool CodeMap::is_executable(uint64_t address) const {
  return std::ranges::any_of(binary_.file().segments(), [&](const symbols::ElfFile::Segment& segment) {
    return segment.type == PT_LOAD && (segment.flags & PF_X) != 0 &&
           address - segment.address < segment.file_size;
  });
}

uint64_t CodeMap::find_fde(uint64_t address, unwind::Fde& fde) const {
  const auto after = std::ranges::upper_bound(fdes_, std::pair(address, UINT64_MAX));
  const bool is_found =
      after != fdes_.begin() && read_fde(frames_, after[-1].second, fde) && address < fde.end;
  return is_found ? after[-1].second : 0;
}

std::optional<AddressRange> CodeMap::part_at(uint64_t address) const {
  unwind::Fde fde;
  if (const symbols::Function* const function = binary_.function_at(address))
    return AddressRange{function->address, function->address + function->size};
  if (find_fde(address, fde) == 0) return std::nullopt;
  return AddressRange{fde.begin, fde.end};
}

bool CodeMap::is_cold(uint64_t address) const {
  const symbols::Function* const function = binary_.function_at(address);
  return function != nullptr && symbols::is_cold_part(*function);
}

bool CodeMap::has_frame(uint64_t address) const {
  unwind::Fde fde;
  if (find_fde(address, fde) == 0) return false;
  const unwind::Rule rule = rule_from(fde, address);
  return rule.step != unwind::Step::none && (rule.base != unwind::rsp || rule.offset > 8);
}

bool CodeMap::uses_stack_arguments(uint64_t function, int64_t begin, int64_t end) const {
  unwind::Fde fde;
  if (find_fde(function, fde) == 0) return true;
  for (auto instruction = decode(function); instruction && instruction->address < fde.end;
       instruction = decode(instruction->next())) {
    for (const ZydisDecodedOperand& operand : instruction->all_operands()) {
      const auto base =
          operand.type == ZYDIS_OPERAND_TYPE_MEMORY ? register_number(operand.mem.base) : std::nullopt;
      if (base != unwind::rsp && base != unwind::rbp) continue;
      const unwind::Rule rule = rule_from(fde, instruction->address);
      if (rule.step != unwind::Step::direct) return true;
      const int64_t offset = operand.mem.disp.value - rule.offset;
      if (rule.base == *base && offset >= begin && offset < end) return true;
    }
  }
  return false;
}

std::vector<uint64_t> CodeMap::landing_pads(uint64_t address) const {
  unwind::Fde fde;
  const uint64_t entry = find_fde(address, fde);
  const uint64_t table = entry == 0 ? 0 : exception_table_of(frames_, entry, fde.encoding);
  if (table == 0) return {};
  Cursor cursor(region_at(binary_.file().bytes_at(table), table), table);
  const auto origin_encoding = cursor.read<uint8_t>();
  const uint64_t origin =
      origin_encoding == omitted_encoding ? fde.begin : cursor.read_pointer(origin_encoding);
  if (cursor.read<uint8_t>() != omitted_encoding) cursor.read_unsigned();  // The type table's offset.
  const auto encoding = cursor.read<uint8_t>();
  std::vector<uint64_t> pads;
  // Each row has the start and length of some calls, their landing pad, and what it catches.
  for (Cursor rows = cursor.take(cursor.read_unsigned()); rows.has_more(); rows.read_unsigned()) {
    rows.read_pointer(encoding);
    rows.read_pointer(encoding);
    if (const uint64_t pad = rows.read_pointer(encoding); pad != 0) pads.push_back(origin + pad);
  }
  return pads;
}

uint64_t CodeMap::pointer_at(uint64_t address) {
  const std::string_view bytes = binary_.file().bytes_at(address);
  if (bytes.size() < sizeof(uint64_t)) return 0;
  if (const auto stored = load<uint64_t>(bytes.data()); stored != 0) return stored;
  // lld leaves the word empty, and has its value in the relocation alone.
  if (!relocated_pointers_) {
    relocated_pointers_.emplace();
    std::string_view rest = binary_.file().section(".rela.dyn").value_or(symbols::ElfFile::Section{}).bytes;
    for (; rest.size() >= sizeof(Elf64_Rela); rest.remove_prefix(sizeof(Elf64_Rela))) {
      const auto relocation = load<Elf64_Rela>(rest.data());
      if (ELF64_R_TYPE(relocation.r_info) == R_X86_64_RELATIVE)
        relocated_pointers_->emplace(relocation.r_offset, relocation.r_addend);
    }
  }
  const auto found = relocated_pointers_->find(address);
  return found == relocated_pointers_->end() ? 0 : found->second;
}

CodeMap::Language CodeMap::language_at(uint64_t address) const {
  const symbols::Function* const function = binary_.function_at(address);
  // The C code in a Go program has no package in its names.
  if (!is_go_ || function == nullptr ||
      symbols::original_symbol(function->symbol).find('.') == std::string_view::npos)
    return Language::other;
  const std::vector<symbols::SourceFrame> source = binary_.source_at(address);
  const bool is_assembly =
      function->symbol.ends_with(".abi0") || (!source.empty() && source.back().file.ends_with(".s"));
  return has_go_registers_ && !is_assembly ? Language::go : Language::go_on_stack;
}

std::optional<uint64_t> CodeMap::goroutine_id_offset() {
  if (goroutine_id_offset_) return *goroutine_id_offset_;
  if (const std::optional<symbols::GoMembers> members = symbols::find_go_members(binary_.file()))
    return goroutine_id_offset_.emplace(members->id);
  symbols::DebugInfo* const info = binary_.debug_info();
  goroutine_id_offset_.emplace(info != nullptr ? info->go_member_offset("runtime.g", "goid") : std::nullopt);
  return *goroutine_id_offset_;
}

}  // namespace weft::capture
