#pragma once

// The names that a compiler at run time gives to its code, in /tmp/perf-PID.map: "START SIZE NAME" lines.

#include <cstdint>
#include <map>
#include <string>

namespace weft::symbols {

/// Empty unless `path` is a plain file of a sensible size. Anybody can write to /tmp, so a link is refused.
std::string read_jit_map(const std::string& path);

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
