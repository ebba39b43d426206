#pragma once

#include <unordered_map>

#include "model/code_source.hpp"

namespace weft::model {

struct KnownMapping : Mapping {
  size_t file = 0;  ///< The caller's own number for its file, from 1, once it has opened that.
};

/// What the processes of one trace had mapped, through time.
class Mappings {
 public:
  class Process {
   public:
    /// Null if nothing is known to have been there.
    KnownMapping* find(uint64_t address, uint64_t time_ns);
    uint32_t changes_until(uint64_t time_ns) const;

   private:
    friend Mappings;
    struct Range {
      uint64_t begin, end;
      uint64_t furthest_end;              ///< Of this range and all before it.
      std::vector<KnownMapping> history;  ///< By time.
    };

    void add(Mapping mapping);

    std::vector<Range> ranges_;              ///< By address. They can overlap.
    std::vector<uint64_t> change_times_ns_;  ///< In order.
  };

  /// Invalidates the results of find().
  void add(Mapping mapping);
  /// Null for a process that has none.
  Process* of(uint64_t pid);
  bool has_any() const { return !processes_.empty(); }

 private:
  std::unordered_map<uint64_t, Process> processes_;
};

}  // namespace weft::model
