#pragma once

#include "capture/python/interpreter.hpp"
#include "capture/python/objects.hpp"

namespace weft::capture {

/// Finds the suspended tasks of asyncio in a running process, and where each of them awaits. It never stops
/// the process, so what it reads of a task that runs meanwhile can be a mixture of two moments.
class TaskReader {
 public:
  struct Frame {
    uint64_t code;
    uint32_t offset;  ///< Of the instruction, in bytes.

    bool operator==(const Frame&) const = default;
  };
  struct Task {
    uint64_t id = 0;            ///< As python_task_id().
    std::vector<Frame> frames;  ///< Outermost first. Empty unless it is suspended.
    std::string peer;  ///< The client of a task that uvicorn has made for a request, as in Endpoints.

    bool operator==(const Task&) const = default;
  };

  TaskReader(uint32_t pid, const python_process& process, const TaskLayout& layout)
      : memory_(pid), objects_(memory_, process.layout), process_(process), layout_(layout) {}
  TaskReader(const TaskReader&) = delete;

  /// Until the next call, each page of the process is read only once.
  void refresh();
  /// Whether the process has imported asyncio, and its memory can be read. That is slow until it is true.
  bool find_asyncio();
  /// The outermost coroutine of each task, up to a limit.
  std::vector<uint64_t> list_coroutines();
  Task read(uint64_t coroutine);
  std::optional<PythonCode> code_of(const Frame& frame) { return objects_.code(frame.code); }

 private:
  uint64_t attribute_of_type(uint64_t object, std::string_view type);
  std::string peer_of(uint64_t frame);
  std::vector<uint64_t> list_nodes();
  uint64_t coroutine_in(uint64_t task);
  uint64_t awaited_by(uint64_t frame);

  ProcessMemory memory_;
  PythonObjects objects_;
  python_process process_;
  TaskLayout layout_;
  uint64_t interpreter_ = 0;
  uint64_t task_set_ = 0;          ///< Before 3.14.
  uint64_t coroutine_offset_ = 0;  ///< In a task; 0 until one has shown it.
};

}  // namespace weft::capture
