#pragma once

#include <unordered_map>

#include "capture/bpf/process_table.hpp"
#include "capture/go/goroutine_writer.hpp"
#include "capture/stacks/mapping_log.hpp"

namespace weft::capture {

class BpfPrograms;
class WakeProbes;
struct GoRuntime;

/// Finds the processes that run Go, has programs/goroutines.h follow their goroutines, and writes what it
/// finds.
class GoProcesses {
 public:
  struct Tools {
    CodeFiles& files;
    ProcessTable& table;
    MappingLog& log;
    const BpfPrograms& programs;
    std::function<void()> on_first;  ///< Called as the first is found.
    /// Called for a process that was running already, with the time from which it is followed.
    std::function<void(uint32_t pid, uint64_t since_ns)> on_late;
  };

  GoProcesses(Output& output, const BpfPlan& plan, Tools tools);
  ~GoProcesses();

  /// For a process that is held before its exec. If one of the command's words, which end in a null byte, is
  /// a Go program, that is followed from its first instruction.
  void await_launch(uint32_t pid, std::string_view command);
  /// Takes each record after the ProcessTable has.
  void apply(const process_record& record);
  void write(const goroutine_record& record) { writer_.write(record); }
  /// Adds and removes probes, as they are needed and affordable.
  void govern_probes(uint64_t now_ns);
  /// Writes the states that goroutines are in, as far as they had got by then.
  void write_unfinished(uint64_t time_ns) { write_states(std::nullopt, time_ns); }
  /// After a pause, in which any may have changed.
  void forget_goroutines();
  /// Starts to remove the probes, which the destructor waits for.
  void stop();

 private:
  struct Process {
    uint64_t exec_id = 0;
    std::shared_ptr<const GoRuntime> runtime;
    std::shared_ptr<CodeFile> file;  ///< Until it has been given probes.
    std::unique_ptr<WakeProbes> probes;
  };

  void look_at(const process_record& record, Mapping& mapping);
  bool has_begun_as_awaited(const process_record& record);
  bool add_if_go(const process_record& record, const Mapping& mapping);
  /// Null if there are too many.
  Process* add(go_process entry, std::shared_ptr<const GoRuntime> runtime);
  void remove(uint32_t pid, uint64_t time_ns);
  void add_probes(uint32_t pid, Process& process);
  void add_probes(uint32_t pid, Process& process, std::unique_ptr<symbols::ElfFile> file);
  std::vector<go_key> list_goroutines() const;
  /// Of all processes, or else of one that has ended, whose goroutines are then forgotten.
  void write_states(std::optional<uint32_t> ended_pid, uint64_t time_ns);

  Output& output_;
  Tools tools_;
  GoroutineWriter writer_;
  int process_map_, goroutine_map_;
  std::unordered_map<std::string, std::shared_ptr<const GoRuntime>> runtimes_;  ///< By a file's identity.
  std::unordered_map<uint32_t, uint64_t>
      seen_exec_ids_;  ///< Of the processes whose program has been looked at.
  std::unordered_map<uint32_t, Process> processes_;
  std::vector<std::unique_ptr<WakeProbes>> retiring_;
  uint32_t last_serial_ = 0;
  uint64_t governed_ns_ = 0;
  bool may_add_probes_ = true;
};

}  // namespace weft::capture
