#pragma once

// The names that a compiler at run time gives to its code, in /tmp/perf-PID.map: "START SIZE NAME" lines.

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace weft::symbols {

/// Empty unless `path` is a plain file of a sensible size. Anybody can write to /tmp, so a link is refused.
/// So is a file that was last written before `since`, as an earlier process with that id has left it.
std::string read_jit_map(const std::string& path, std::chrono::system_clock::time_point since = {});

/// When a process began, or a little earlier. Empty if it has gone.
std::optional<std::chrono::system_clock::time_point> start_of_process(uint32_t pid);

class JitMap {
 public:
  struct Symbol {
    uint64_t address;
    uint64_t size;
    std::string name;
  };

  /// A later line replaces the earlier ones that it overlaps.
  explicit JitMap(std::string_view text);

  /// Null if there is none.
  const Symbol* at(uint64_t address) const;

 private:
  std::map<uint64_t, Symbol> by_end_;
};

}  // namespace weft::symbols
