#pragma once

#include <optional>
#include <string>

#include "capture/bpf/python_records.h"
#include "symbols/elf_file.hpp"

namespace weft::capture {

/// A program or library that has CPython in it.
struct PythonInterpreter {
  /// Why its frames cannot be read, as a clause. If this is set, nothing else is.
  std::string refusal;
  uint64_t runtime_address = 0;  ///< Of _PyRuntime, as the file has it.
  python_layout layout{};
};

/// Empty for a file without one. It needs only the exported symbols, so a stripped file will do.
std::optional<PythonInterpreter> find_python(const symbols::ElfFile& file);

}  // namespace weft::capture
