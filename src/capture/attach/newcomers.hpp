#pragma once

#include <cstdint>
#include <map>
#include <vector>

namespace weft::capture {

/// Finds the processes that have started lately, since reading every process's maps takes too long to repeat.
class Newcomers {
 public:
  /// Of the whole system, where those that run already count as new.
  Newcomers() = default;
  /// Those that descend from `ancestor` through processes that start from now on.
  explicit Newcomers(uint32_t ancestor);

  /// The ones that were first seen less than a second ago.
  std::vector<uint32_t> look(uint64_t now_ns);
  /// All that were there at the last look, of any age.
  std::vector<uint32_t> all() const;

 private:
  struct Process {
    bool is_wanted = false;
    uint64_t young_until_ns = 0;
  };

  bool is_wanted(uint32_t pid) const;

  uint32_t ancestor_ = 0;
  std::map<uint32_t, Process> known_;
};

}  // namespace weft::capture
