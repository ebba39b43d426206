#pragma once

#include <vector>

#include "capture/bpf/python_records.h"
#include "capture/jit/process_memory.hpp"
#include "capture/python/code_object.hpp"

namespace weft::capture {

/// Reads CPython's objects from outside its process. Any of them can change or go at any moment, so each
/// function checks the type of what it is given, and gives 0 or nothing for another.
class PythonObjects {
 public:
  PythonObjects(ProcessMemory& memory, const python_layout& layout) : memory_(memory), layout_(layout) {}

  /// It is reliable only for the interpreter's own types, which are never freed.
  std::string_view type_name(uint64_t object);
  uint64_t size_of(uint64_t object);
  std::string text(uint64_t str);
  /// For a key in ASCII.
  uint64_t dict_item(uint64_t dict, std::string_view key);
  uint64_t module_variable(uint64_t module, std::string_view name);
  /// What the weak references in a set refer to.
  std::vector<uint64_t> referents(uint64_t set, size_t most);
  /// The methods of asyncio's locks and queues are named with their classes, which tell them apart.
  std::optional<PythonCode> code(uint64_t object);

 private:
  ProcessMemory& memory_;
  python_layout layout_;
  std::unordered_map<uint64_t, std::string> type_names_;
};

}  // namespace weft::capture
