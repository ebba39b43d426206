#include "symbols/jit_map.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <charconv>

#include "base/descriptor.hpp"
#include "base/files.hpp"

namespace weft::symbols {
namespace {

/// 0 if the line does not go on with a number and a space.
uint64_t take_number(std::string_view& line) {
  if (line.starts_with("0x")) line.remove_prefix(2);
  uint64_t number = 0;
  const char* const end = std::from_chars(line.begin(), line.end(), number, 16).ptr;
  if (end == line.end() || *end != ' ') return 0;
  line = {end + 1, line.end()};
  return number;
}

}  // namespace

std::string read_jit_map(const std::string& path) {
  constexpr off_t max_bytes = off_t{256} << 20;
  struct stat status{};
  if (::lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > max_bytes)
    return {};
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  return file ? read_all(file.get()).value_or("") : "";
}

JitMap::JitMap(std::string_view text) {
  for (size_t begin = 0, end = 0; (end = text.find('\n', begin)) != std::string_view::npos; begin = end + 1) {
    std::string_view line = text.substr(begin, end - begin);
    const uint64_t address = take_number(line);
    const uint64_t size = take_number(line);
    if (address == 0 || address + size <= address) continue;
    auto other = by_end_.upper_bound(address);
    while (other != by_end_.end() && other->second.address < address + size) other = by_end_.erase(other);
    by_end_.emplace_hint(other, address + size, Symbol{address, size, std::string(line)});
  }
}

const JitMap::Symbol* JitMap::at(uint64_t address) const {
  const auto found = by_end_.upper_bound(address);
  return found != by_end_.end() && found->second.address <= address ? &found->second : nullptr;
}

}  // namespace weft::symbols
