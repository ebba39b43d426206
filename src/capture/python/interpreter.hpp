#pragma once

#include <optional>
#include <string>

#include "capture/bpf/python_records.h"
#include "symbols/elf_file.hpp"

namespace weft::capture {

/// As python_layout, for what the recorder itself reads to find asyncio's tasks.
struct TaskLayout {
  uint16_t runtime_interpreter, interpreter_modules;
  uint16_t interpreter_threads, thread_tasks;  ///< From 3.14. Earlier ones keep their tasks in a set.
  uint16_t generator_state, generator_frame;
  uint16_t frame_values;  ///< Its variables, and then its stack.
  uint16_t minor_version;
};

/// A program or library that has CPython in it.
struct PythonInterpreter {
  /// Why its frames cannot be read, as a clause. If this is set, nothing else is.
  std::string refusal;
  uint64_t runtime_address = 0;  ///< Of _PyRuntime, as the file has it.
  python_layout layout{};
  TaskLayout task_layout{};
};

/// Empty for a file without one. It needs only the exported symbols, so a stripped file will do.
std::optional<PythonInterpreter> find_python(const symbols::ElfFile& file);

}  // namespace weft::capture
