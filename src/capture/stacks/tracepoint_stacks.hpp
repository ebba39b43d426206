#pragma once

#include <map>

#include "capture/stacks/mapping_log.hpp"
#include "capture/stacks/stack_fields.hpp"
#include "unwind/stack_record.hpp"

namespace weft::capture {

/// Takes the stack records that traced programs write (unwind/stack_record.hpp), and logs the modules in
/// them. It needs no privilege, and the process may have gone.
class TracepointStacks {
 public:
  /// `name` is as for MappingLog.
  TracepointStacks(Output& output, std::string name) : log_(output, std::move(name)) {}

  /// The fields that an event gets for a record, which must be our own copy and may be malformed. They
  /// point into it. Events should come roughly in time order.
  StackFields convert(uint32_t pid, uint64_t time_ns, std::span<const std::byte> record);

  /// For a process that has ended.
  void forget(uint32_t pid);
  void write_side_files() { log_.store_files(); }

 private:
  struct Known {
    std::string description;
    Mapping mapping;
    uint64_t last_seen_ns = 0;
  };

  void note_module(uint32_t pid, uint64_t time_ns, std::string_view description);
  Mapping locate(uint32_t pid, std::string_view description);

  MappingLog log_;
  CodeFiles files_;
  /// By process and address. No two overlap.
  std::map<std::pair<uint32_t, uint64_t>, Known> known_;
};

}  // namespace weft::capture
