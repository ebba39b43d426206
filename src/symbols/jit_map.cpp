#include "symbols/jit_map.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <charconv>

#include "base/descriptor.hpp"
#include "base/files.hpp"
#include "base/proc.hpp"
#include "base/text.hpp"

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

std::chrono::nanoseconds duration_of(const timespec& time) {
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

std::optional<std::chrono::system_clock::time_point> start_of_process(uint32_t pid) {
  const std::string status = read_file(proc_folder_of(pid) + "/stat").value_or("");
  // The name in parentheses can hold anything. The start, in ticks since boot, is the 20th field after it.
  std::string_view fields = std::string_view(status).substr(status.rfind(')') + 1);
  for (int field = 0; field < 20; ++field) take_until(fields, ' ');
  const std::optional<uint64_t> ticks = leading_number(fields);
  if (!ticks) return std::nullopt;
  const auto now = std::chrono::system_clock::now();
  timespec uptime{};
  ::clock_gettime(CLOCK_BOOTTIME, &uptime);
  return now - duration_of(uptime) + std::chrono::milliseconds(*ticks * 1000 / ::sysconf(_SC_CLK_TCK));
}

std::string read_jit_map(const std::string& path, std::chrono::system_clock::time_point since) {
  constexpr off_t max_bytes = off_t{256} << 20;
  struct stat status{};
  if (::lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > max_bytes)
    return {};
  // Files are stamped with the time of the kernel's last tick.
  constexpr std::chrono::milliseconds longest_tick(10);
  if (duration_of(status.st_mtim) + longest_tick < since.time_since_epoch()) return {};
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
