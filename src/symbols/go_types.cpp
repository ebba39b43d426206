// A structure's description has an array of its members, each of three words: the address of its name, that
// of its type, and its offset. A name is a byte of flags, a length and the text.

#include "symbols/go_types.hpp"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <span>

#include "symbols/go_table.hpp"

namespace weft::symbols {
namespace {

using GoOffsets = std::map<std::string_view, uint64_t>;

constexpr size_t go_member_words = 3;

/// Empty if there is none at that address.
std::string_view go_name_at(const ElfFile& file, uint64_t address) {
  constexpr uint8_t all_flags = 0x0f;
  const std::string_view bytes = file.bytes_at(address);
  if (bytes.size() < 2 || static_cast<uint8_t>(bytes[0]) > all_flags) return {};
  return bytes.substr(2, static_cast<uint8_t>(bytes[1]));
}

void for_each_occurrence(std::string_view bytes, std::string_view wanted, const auto& visit) {
  for (size_t from = 0; from < bytes.size(); ++from) {
    const void* const found = ::memmem(&bytes[from], bytes.size() - from, wanted.data(), wanted.size());
    if (found == nullptr) return;
    visit(from = static_cast<const char*>(found) - bytes.data());
  }
}

/// The members of the structure that has one at `words[index]`.
GoOffsets members_around(const ElfFile& file, std::span<const uint64_t> words, size_t index) {
  const auto is_member = [&](size_t at) {
    return at < words.size() && at + 2 < words.size() && !go_name_at(file, words[at]).empty();
  };
  while (is_member(index) && words[index + 2] != 0 && is_member(index - go_member_words))
    index -= go_member_words;
  GoOffsets offsets;
  for (uint64_t last = 0; is_member(index) && words[index + 2] >= last; index += go_member_words)
    offsets.emplace(go_name_at(file, words[index]), last = words[index + 2]);
  return offsets;
}

/// A structure that has all these members, none of them exported. The first should have a rare name.
GoOffsets find_go_structure(const ElfFile& file, std::initializer_list<std::string_view> names) {
  const std::string encoded =
      std::string{'\0', static_cast<char>(names.begin()->size())}.append(*names.begin());
  std::vector<uint64_t> addresses;
  for_each_occurrence(file.bytes(), encoded, [&](size_t offset) {
    if (const std::optional<uint64_t> address = file.address_of_offset(offset)) addresses.push_back(*address);
  });
  GoOffsets found;
  for (const ElfFile::Segment& segment : file.segments()) {
    if (segment.type != PT_LOAD || !found.empty()) continue;
    const std::vector<uint64_t> words = relocated_words(file, segment);
    const std::string_view bytes(reinterpret_cast<const char*>(words.data()),
                                 words.size() * sizeof(uint64_t));
    for (const uint64_t& address : addresses) {
      for_each_occurrence(
          bytes, {reinterpret_cast<const char*>(&address), sizeof address}, [&](size_t offset) {
            if (offset % sizeof address != 0) return;
            GoOffsets offsets = members_around(file, words, offset / sizeof address);
            if (std::ranges::all_of(names, [&](std::string_view name) { return offsets.contains(name); }))
              found = std::move(offsets);
          });
    }
  }
  return found;
}

}  // namespace

std::optional<GoMembers> find_go_members(const ElfFile& file) {
  // Go's assembly and its linker depend on these two.
  constexpr uint64_t thread_offset = 48, saved_registers_offset = 56;
  const GoOffsets g =
      find_go_structure(file, {"atomicstatus", "m", "sched", "syscallsp", "goid", "trackingSeq"});
  const GoOffsets m = g.empty() ? GoOffsets() : find_go_structure(file, {"curg", "g0", "morebuf"});
  if (m.empty()) return std::nullopt;
  // Go 1.18 has a flag in each offset's lowest bit.
  const unsigned shift = g.at("m") == 2 * thread_offset ? 1 : 0;
  const auto in_g = [&](std::string_view name) { return g.at(name) >> shift; };
  if (in_g("m") != thread_offset || in_g("sched") != saved_registers_offset) return std::nullopt;
  // The frame pointer is the last of the saved registers.
  return GoMembers{in_g("atomicstatus"), in_g("goid"), in_g("trackingSeq"),
                   in_g("syscallsp") - sizeof(uint64_t), m.at("curg") >> shift};
}

}  // namespace weft::symbols
