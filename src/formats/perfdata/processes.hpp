#pragma once

// The names and the mappings of the recorded processes, through time.

#include <set>
#include <unordered_set>

#include "formats/perfdata/records.hpp"

namespace weft::perfdata {

/// A file as the record of a mapping gives it. Each part but the name is empty or 0 if it does not say.
struct MappedFile {
  std::string name, build_id;
  uint64_t inode = 0, generation = 0;

  auto operator<=>(const MappedFile&) const = default;
};

struct MappedCode {
  uint64_t since_ns = 0;
  uint32_t pid = 0;
  uint64_t begin = 0, end = 0, offset = 0;
  const MappedFile* file = nullptr;  ///< Null if it is not known what was there.
};

/// Code that the kernel has made, such as a BPF program.
struct MadeSymbol {
  uint64_t begin, end;
  std::string name;
};

class Processes {
 public:
  /// Takes the records of mappings, symbols, names and forks, in any order. Returns false for one that is too
  /// short.
  bool add(const RawRecord& record, uint64_t time_ns, Machine machine);
  /// Only the mappings of such processes are kept.
  void note_sampled(uint32_t pid);
  /// Follows the records in order of time. Returns false if there were too many to keep.
  bool finish(bool has_times);

  /// Empty if it is not known.
  std::string_view name_of(int64_t tid, int64_t time_ns) const;

  std::vector<MappedCode> mappings;
  /// The kernel and its modules. The kernel's name ends in a symbol, whose address is its `offset`.
  std::vector<MappedCode> kernel_mappings;
  std::vector<MadeSymbol> kernel_symbols;

 private:
  struct Change {
    enum Kind : uint8_t { fork, rename, exec, map } kind;
    uint32_t number = 0;  ///< Its place among those stored.
    uint32_t tid = 0, parent_pid = 0, parent_tid = 0;
    std::string_view name;
    MappedCode code;                      ///< Every kind has its time and pid.
    const Change* earlier_map = nullptr;  ///< The process's previous one, since its exec.
  };
  struct Name {
    int64_t since_ns;
    std::string_view text;
  };

  void add_mapping(const RawRecord& record, Cursor& cursor, Change& change);
  void inherit(const Change& birth, const Change* newest_map);
  void keep(const MappedCode& code);
  void forget_overlapping();

  std::vector<Change> changes_;
  std::set<MappedFile> files_;
  std::set<std::string, std::less<>> texts_;
  std::unordered_set<uint32_t> sampled_;
  uint32_t last_sampled_ = Origin::unknown;
  std::unordered_map<int64_t, std::vector<Name>> names_;
  size_t record_count_ = 0;
  bool has_too_many_ = false;
};

}  // namespace weft::perfdata
