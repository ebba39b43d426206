// The file is read and not mapped, since mmap could wait for another thread's. Every buffer is filled with
// zeroes first, since so could a page fault inside the kernel.

#include "unwind/x86/own_debug_frame.hpp"

#include <elf.h>
#include <fcntl.h>

#include <algorithm>

#include "unwind/x86/system_call.hpp"

#ifdef __x86_64__
namespace weft::unwind {
namespace {

/// Of a function's entry and its CIE together. They are put on the thread's stack.
constexpr uint64_t max_entry_bytes = 4096;

/// Reads small values through a buffer.
class File {
 public:
  explicit File(long descriptor) : descriptor_(descriptor) {}

  bool read(void* to, uint64_t size, uint64_t offset) const { return read_some(to, size, offset) == size; }

  /// A cursor that reaches `size` bytes from `offset`, unless the file ends.
  Cursor at(uint64_t offset, uint64_t size) {
    if (offset < window_.address || offset + size > window_.address + window_.size)
      window_ = {buffer_, offset, read_some(buffer_, sizeof buffer_, offset)};
    return {window_, offset};
  }
  template <class Value>
  Value value_at(uint64_t offset) {
    return at(offset, sizeof(Value)).read<Value>();
  }
  bool has_bytes(uint64_t offset, const char* bytes, uint64_t size) {
    for (uint64_t index = 0; index < size; ++index) {
      if (Cursor cursor = at(offset + index, 1); cursor.read<char>() != bytes[index] || !cursor.is_valid())
        return false;
    }
    return true;
  }

 private:
  uint64_t read_some(void* to, uint64_t size, uint64_t offset) const {
    return std::max(system_call(SYS_pread64, descriptor_, address_of(to), size, offset), 0L);
  }

  long descriptor_;
  uint8_t buffer_[1024] = {};
  Region window_;
};

/// Whether the file starts as the module does, as far as its build id or its program headers.
bool is_file_of(const OwnModule& module, File& file) {
  const uint64_t end = module.build_id != nullptr
                           ? address_of(module.build_id) + module.build_id_size
                           : address_of(module.segments) + module.segment_count * sizeof(Elf64_Phdr);
  const uint64_t size = end - module.begin;
  return size <= 4096 && file.has_bytes(0, reinterpret_cast<const char*>(module.begin), size);
}

Elf64_Shdr find_debug_frame(File& file) {
  constexpr char wanted[] = ".debug_frame";
  const auto header = file.value_at<Elf64_Ehdr>(0);
  const auto section_at = [&](size_t index) {
    return file.value_at<Elf64_Shdr>(header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  const uint64_t names = section_at(header.e_shstrndx).sh_offset;
  for (size_t index = 0; index < header.e_shnum; ++index) {
    const Elf64_Shdr section = section_at(index);
    if (section.sh_type == SHT_PROGBITS && (section.sh_flags & (SHF_ALLOC | SHF_COMPRESSED)) == 0 &&
        file.has_bytes(names + section.sh_name, wanted, sizeof wanted))
      return section;
  }
  return {};
}

/// The first fields of an entry of .debug_frame.
struct EntryHead {
  EntryHead(File& file, uint64_t start) : offset(start) {
    Cursor cursor = file.at(offset, 40);
    const auto length = cursor.read<uint32_t>();
    const bool is_wide = length == UINT32_MAX;
    size = is_wide ? cursor.read<uint64_t>() : length;
    length_bytes = cursor.address() - offset;
    size = cursor.is_valid() ? size + length_bytes : 0;
    cie_offset = is_wide ? cursor.read<uint64_t>() : cursor.read<uint32_t>();
    cie_offset_bytes = is_wide ? 8 : 4;
    if (cie_offset == (is_wide ? UINT64_MAX : UINT32_MAX) || size < length_bytes + cie_offset_bytes + 16)
      return;
    code_begin = cursor.read<uint64_t>();
    code_size = cursor.read<uint64_t>();
  }

  uint64_t offset;
  uint64_t size;  ///< 0 at the end of the file.
  uint64_t length_bytes, cie_offset, cie_offset_bytes;
  uint64_t code_begin = 0, code_size = 0;
};

/// Makes a table of just the two entries.
__attribute__((noinline)) Rule read_rule(const File& file, const EntryHead& cie, const EntryHead& entry,
                                         uint64_t address) {
  const uint64_t size = cie.size + entry.size;
  if (cie.size > max_entry_bytes || size > max_entry_bytes) return {};
  auto* const table = static_cast<uint8_t*>(__builtin_alloca(size));
  __builtin_memset(table, 0, size);
  if (!file.read(table, cie.size, cie.offset) || !file.read(table + cie.size, entry.size, entry.offset))
    return {};
  __builtin_memset(table + cie.size + entry.length_bytes, 0, entry.cie_offset_bytes);
  Fde fde;
  const bool covers =
      read_debug_fde({table, 0, size}, cie.size, fde) && address >= fde.begin && address < fde.end;
  return covers ? rule_from(fde, address) : Rule{};
}

Rule find_rule_in(File& file, uint64_t address) {
  const Elf64_Shdr frames = find_debug_frame(file);
  for (uint64_t offset = 0; offset < frames.sh_size;) {
    const EntryHead entry(file, frames.sh_offset + offset);
    if (entry.size == 0 || entry.size > frames.sh_size - offset) break;
    if (entry.code_begin != 0 && address - entry.code_begin < entry.code_size)
      return read_rule(file, EntryHead(file, frames.sh_offset + entry.cie_offset), entry, address);
    offset += entry.size;
  }
  return {};
}

}  // namespace

Rule find_rule_in_file(const OwnModule& module, const char* path, uint64_t address) {
  const long descriptor = system_call(SYS_openat, static_cast<uint64_t>(AT_FDCWD), address_of(path),
                                      O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return {};
  File file(descriptor);
  const Rule rule = is_file_of(module, file) ? find_rule_in(file, address - module.bias) : Rule{};
  system_call(SYS_close, descriptor);
  return rule;
}

}  // namespace weft::unwind
#endif
