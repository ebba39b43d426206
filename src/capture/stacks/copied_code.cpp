#include "capture/stacks/copied_code.hpp"

#include <elf.h>

#include <cstring>
#include <utility>

#include "capture/stacks/live_memory.hpp"

namespace weft::capture {
namespace {

enum class Likeness : uint8_t { different, same, unreadable };

/// Compares what lies in both the mapping and the file's code, were the file loaded with that bias.
Likeness compare_with_file(uint32_t pid, const Mapping& mapping, const CodeFile& file, uint64_t bias) {
  constexpr uint64_t step_bytes = 65536;
  Likeness likeness = Likeness::different;
  for (const symbols::ElfFile::Segment& segment : file.segments()) {
    if (segment.type != PT_LOAD || (segment.flags & PF_X) == 0) continue;
    const uint64_t begin = bias + segment.address;
    const uint64_t end = std::min(mapping.end, begin + segment.file_size);
    for (uint64_t address = std::max(mapping.begin, begin); address < end; address += step_bytes) {
      const uint64_t size = std::min(step_bytes, end - address);
      const std::vector<std::byte> live = read_live_memory(pid, address, size);
      if (live.size() != size) return Likeness::unreadable;
      const std::string stored = file.read_bytes(segment.offset + address - begin, size);
      if (stored.size() != size || std::memcmp(live.data(), stored.data(), size) != 0)
        return Likeness::different;
      likeness = Likeness::same;
    }
  }
  return likeness;
}

/// The biases with which the file can have been loaded. Segments can share a page of the file.
std::vector<uint64_t> possible_biases(const Mapping& mapping) {
  constexpr uint64_t page_bytes = 4096;
  std::vector<uint64_t> biases;
  if (mapping.bias) biases.push_back(*mapping.bias);
  for (const symbols::ElfFile::Segment& segment : mapping.file->segments()) {
    if (segment.type == PT_LOAD && mapping.offset >= (segment.offset & -page_bytes) &&
        mapping.offset < segment.offset + segment.file_size)
      biases.push_back(mapping.begin - mapping.offset + segment.offset - segment.address);
  }
  return biases;
}

}  // namespace

void find_original(CodeFiles& files, uint32_t pid, Mapping& mapping) {
  const auto originals = std::exchange(mapping.originals, nullptr);
  if (mapping.file) return;
  for (Mapping original : *originals) {
    const bool was_replaced = original.was_sought;
    if (!was_replaced) files.seek(pid, original);
    if (!original.file) continue;
    for (const uint64_t bias : possible_biases(original)) {
      const Likeness likeness = compare_with_file(pid, mapping, *original.file, bias);
      // The process may have gone. But a program cannot have been unloaded to make way for other code.
      const bool is_assumed = likeness == Likeness::unreadable && was_replaced && original.file->is_program();
      if (likeness != Likeness::same && !is_assumed) continue;
      original.offset += mapping.begin - original.begin;
      original.begin = mapping.begin;
      original.end = mapping.end;
      original.since_ns = mapping.since_ns;
      original.bias = bias;
      original.is_logged = mapping.is_logged;
      original.is_assumed_copy = is_assumed;
      original.originals = nullptr;
      mapping = std::move(original);
      return;
    }
  }
}

}  // namespace weft::capture
