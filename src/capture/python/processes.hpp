#pragma once

#include <unordered_map>

#include "capture/bpf/process_table.hpp"
#include "capture/bpf/programs.hpp"
#include "capture/python/interpreter.hpp"
#include "capture/source.hpp"

namespace weft::capture {

/// One process's interpreter.
class PythonProcess {
 public:
  PythonProcess(const Mapping& mapping, const PythonInterpreter& interpreter);

  const python_process& settings() const { return settings_; }
  /// Gives it to a process, which then has its own numbers for its code objects.
  void assign(const process_record& record);
  const TaskLayout& task_layout() const { return task_layout_; }
  /// Whether an address is in the interpreter's file.
  bool holds(uint64_t address, AddressSpace& space) const;
  /// Whether that file is a program of the user's, with CPython linked in.
  bool is_embedded() const { return is_embedded_; }

  /// Takes note of what each of the process's stacks says about its threads.
  void see(const python_thread& thread, int32_t tid);
  /// The id in the trace of the thread that had the GIL; 0 if that is not known.
  int32_t holder_of_gil(const python_thread& thread, int32_t tid) const;
  bool is_collector(const python_thread& thread) const { return thread.state == collector_; }

 private:
  python_process settings_;
  TaskLayout task_layout_;
  std::shared_ptr<CodeFile> file_;
  bool is_embedded_;
  uint64_t collector_ = 0;
  /// By a thread's own id, where the two differ, as in a container.
  std::unordered_map<uint64_t, int32_t> tids_;
};

/// Finds the processes that run CPython, and tells the programs of them.
class PythonProcesses {
 public:
  PythonProcesses(const BpfPrograms& programs, Output& output, CodeFiles& files, ProcessTable& table)
      : map_(programs.map("python_processes")), output_(output), files_(files), table_(table) {}

  /// Takes each record after the ProcessTable has.
  void apply(const process_record& record);
  /// Null for any other process.
  PythonProcess* find(uint32_t pid, uint64_t exec_id);
  /// The same, for whichever program it was last known to run.
  const PythonProcess* latest(uint32_t pid) const;

 private:
  void look_through(const process_record& record, AddressSpace& space);
  /// Returns whether the mapping is of an interpreter.
  bool look_at(const process_record& record, Mapping& mapping);
  void add(const process_record& record, PythonProcess process);

  int map_;
  Output& output_;
  CodeFiles& files_;
  ProcessTable& table_;
  std::unordered_map<std::string, std::optional<PythonInterpreter>> interpreters_;  ///< By a file's identity.
  struct Known {
    uint64_t exec_id;
    std::optional<PythonProcess> python;
  };
  std::unordered_map<uint32_t, Known> processes_;
};

}  // namespace weft::capture
