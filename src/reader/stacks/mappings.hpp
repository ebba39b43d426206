#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

namespace weft::reader {

class Module;

/// A line of a mapping log; docs/trace-layout.md describes it.
struct LoggedMapping {
  uint64_t since_ns;
  uint64_t begin;
  uint64_t offset;
  std::optional<uint64_t> bias;
  std::string identity;
  std::string path;
  Module* module = nullptr;  ///< For whoever names addresses to fill in.
};

/// What the processes of one of weft's traces had mapped, through time.
class Mappings {
 public:
  class Process {
   public:
    /// Null if nothing is known to have been there.
    LoggedMapping* find(uint64_t address, uint64_t time_ns);
    uint32_t changes_until(uint64_t time_ns) const;

   private:
    friend Mappings;
    struct Range {
      uint64_t begin, end;
      uint64_t furthest_end;               ///< Of this range and all before it.
      std::vector<LoggedMapping> history;  ///< By time.
    };

    void add(uint64_t end, LoggedMapping mapping);

    std::vector<Range> ranges_;              ///< By address. They can overlap.
    std::vector<uint64_t> change_times_ns_;  ///< In order.
  };

  /// Takes in the whole lines of a log, passing over any that make no sense. Earlier answers expire.
  void add_lines(std::string_view text);
  /// Null for a process that has none.
  Process* of(uint64_t pid);

 private:
  std::unordered_map<uint64_t, Process> processes_;
};

}  // namespace weft::reader
