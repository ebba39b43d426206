#pragma once

#include <deque>
#include <unordered_map>

#include "capture/bpf/records.h"
#include "capture/stacks/address_spaces.hpp"

namespace weft::capture {

/// Follows processes through the programs' records, and keeps their AddressSpaces up to date.
class ProcessTable {
 public:
  explicit ProcessTable(CodeFiles& files) : files_(files), spaces_(files) {}

  /// Takes the records in the order of the stack ring. One of a mapping is the start of a mapping_record.
  void apply(const process_record& record);
  /// For when records are missing. Each process is read again when it is next needed.
  void forget_mappings();
  /// For when a mapping may have gone unannounced. Each process is compared with /proc when it is next
  /// needed.
  void doubt_mappings();

  /// What the process had mapped when the stack was taken; null if it was in the middle of an exec.
  AddressSpace* space_of(const stack_record& stack);
  /// What it has as of the last record; null if it is not followed.
  AddressSpace* space_of(uint32_t pid) { return spaces_.find(pid); }
  /// Looks in /proc for code that no record has announced, as none does for mprotect. It does so only if the
  /// amount of code has changed since the last look. Returns whether it found any.
  bool find_new_code(const stack_record& stack);

  /// Those that have not ended.
  std::vector<uint32_t> pids() const;

 private:
  struct Process {
    uint64_t exec_id = 0;
    uint64_t code_pages = 0;  ///< At the last look in /proc.
    uint64_t next_look_ns = 0;
    uint64_t ended_ns = 0;
    uint64_t root = 0, root_since_ns = 0;
    bool is_stale = false;
  };

  Process& find_or_read(uint32_t pid, uint64_t exec_id, uint64_t time_ns);
  void add_child(const process_record& record);
  void add_mapping(const mapping_record& record);
  void note_root(const process_record& record);
  void seek_through_others(const process_record& record, Mapping& mapping);
  void forget_ended(uint64_t now_ns);

  CodeFiles& files_;
  AddressSpaces spaces_;
  std::unordered_map<uint32_t, Process> processes_;
  std::deque<std::pair<uint64_t, uint32_t>> ended_;  ///< Times and pids, oldest first.
};

}  // namespace weft::capture
