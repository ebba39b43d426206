#include "capture/probes/usdt.hpp"

#include "base/bytes.hpp"
#include "base/text.hpp"

namespace weft::capture {

std::vector<UsdtSite> read_usdt_sites(const symbols::ElfFile& file) {
  constexpr uint32_t note_type = 3;
  const size_t width = file.address_bytes();
  const auto base = file.section(".stapsdt.base");
  std::vector<UsdtSite> sites;
  for (const symbols::ElfFile::Note& note : file.notes()) {
    if (note.owner != "stapsdt" || note.type != note_type || note.bytes.size() < 3 * width) continue;
    const auto word = [&](size_t index) -> uint64_t {
      const char* const at = note.bytes.data() + index * width;
      return width == 8 ? load<uint64_t>(at) : load<uint32_t>(at);
    };
    const struct {
      uint64_t site, base, semaphore;
    } addresses = {word(0), word(1), word(2)};
    // Tools such as prelink move a file's sections without updating its notes. .stapsdt.base shows by how
    // much.
    const uint64_t shift = base && addresses.base != 0 ? base->address - addresses.base : 0;
    if (addresses.site == 0 || !file.offset_of_address(addresses.site + shift)) continue;
    std::string_view rest = note.bytes.substr(3 * width);
    std::string name(take_until(rest, '\0'));
    name.append(":").append(take_until(rest, '\0'));
    sites.push_back({std::move(name), addresses.site + shift,
                     addresses.semaphore != 0 ? std::optional(addresses.semaphore + shift) : std::nullopt,
                     std::string(take_until(rest, '\0'))});
  }
  return sites;
}

}  // namespace weft::capture
