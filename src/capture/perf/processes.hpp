#pragma once

#include <deque>
#include <functional>
#include <map>

#include "capture/commands/command_log.hpp"
#include "capture/perf/perf_ring.hpp"
#include "capture/source.hpp"
#include "capture/stacks/address_spaces.hpp"

namespace weft::capture {

/// Follows the recorded threads' births, names and deaths, and the code that they map. The records come in
/// rings of their own, so that a flood of events cannot crowd them out.
class Processes {
 public:
  explicit Processes(CodeFiles& files);

  std::vector<PerfRing>& rings() { return rings_; }
  /// Opens the events that report on `scope`, and adds them to `events`. False if the thread has gone. Throws
  /// Error.
  bool follow(const PerfScope& scope, std::vector<Descriptor>& events);
  /// Reads what a process that already runs has mapped.
  void read_running(uint32_t pid);
  /// For a process that is no longer followed, and whose exit will not be seen.
  void forget_process(uint32_t pid);

  static uint64_t time_of(std::span<const std::byte> record);
  /// Records must come in time order.
  void apply(std::span<const std::byte> record, uint64_t time_ns, Output& output);

  /// Null for a process that is not followed.
  AddressSpace* space_of(uint32_t pid) { return spaces_.find(pid); }
  ctf_writer::Origin origin_of(uint32_t pid, uint32_t tid, uint32_t cpu);
  /// A thread that was born while its parent's events were being opened has inherited some of those as well
  /// as its own, and so reports twice.
  void expect_duplicates() { may_have_duplicates_ = true; }
  /// Whether another event than `id` already reports this kind for the thread on that CPU.
  bool is_duplicate(uint32_t tid, uint32_t cpu, const void* kind, uint64_t id);
  /// How many new threads and processes have been applied.
  uint64_t birth_count() const { return birth_count_; }
  bool knows_thread(uint32_t tid) const { return threads_.contains(tid); }

  std::optional<CommandLog> commands;  ///< If it is set, it is told of every process.
  std::function<void(uint32_t pid, const Mapping&)> on_mapping = [](uint32_t, const Mapping&) {};
  std::function<void(uint32_t parent, uint32_t child)> on_fork = [](uint32_t, uint32_t) {};
  /// Called when a thread's id is free for another.
  std::function<void(uint32_t tid)> on_forget = [](uint32_t) {};

 private:
  struct Thread {
    uint32_t pid = 0;
    std::array<char, 16> name{};
    uint64_t exit_ns = 0;
    bool is_in_exec = false;  ///< It has its new name, and no code yet.
    bool lacks_command = false;
    std::map<std::pair<uint32_t, const void*>, uint64_t> event_ids;
  };

  Thread& thread(uint32_t pid, uint32_t tid);
  void start_empty(uint32_t pid);
  void add_mapping(std::span<const std::byte> record, uint64_t time_ns);
  void add_child(std::span<const std::byte> record, uint64_t time_ns);
  void rename(std::span<const std::byte> record);
  void log_command(uint32_t pid, Thread& thread, bool is_exec);
  void end_thread(std::span<const std::byte> record, Output& output);
  void forget(uint32_t tid);

  AddressSpaces spaces_;
  std::vector<PerfRing> rings_;
  bool asks_for_build_ids_ = true;
  bool is_whole_system_ = false;
  bool may_have_duplicates_ = false;
  uint64_t now_ns_ = 0;
  uint64_t birth_count_ = 0;
  std::unordered_map<uint32_t, Thread> threads_;
  std::unordered_map<uint32_t, size_t> thread_counts_;  ///< By pid, for each process in `spaces_`.
  std::deque<std::pair<uint64_t, uint32_t>> exits_;
};

}  // namespace weft::capture
