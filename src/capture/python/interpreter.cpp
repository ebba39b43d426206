#include "capture/python/interpreter.hpp"

#include <fmt/core.h>

#include <map>

#include "base/bytes.hpp"
#include "symbols/exports.hpp"

namespace weft::capture {
namespace {

constexpr unsigned oldest_minor = 11, newest_minor = 14;

/// From each version's headers, for x86-64. tests/programs/python_frames/layout.c prints a row of each.
// clang-format off
constexpr python_layout python_layouts[] = {
    {.runtime_thread_key = 596, .runtime_gil = 360, .interpreter_is_collecting = 848,
     .thread_pointer = 152, .thread_frame = 56, .has_c_frames = 1, .c_frame_frame = 8, .c_frame_previous = 16,
     .frame_code = 32, .frame_previous = 48, .frame_owner = 69, .frame_is_entry = 68,
     .code_first_line = 72, .code_first_traceable = 168, .code_instructions = 184,
     .ascii_text = 48, .other_text = 72},
    {.runtime_thread_key = 1548, .interpreter_gil = 384, .interpreter_is_collecting = 312,
     .thread_pointer = 136, .thread_frame = 56, .has_c_frames = 1,
     .frame_previous = 8, .frame_owner = 70,
     .code_version = 92, .code_first_line = 68, .code_first_traceable = 176, .code_instructions = 192,
     .ascii_text = 40, .other_text = 56},
    {.runtime_thread_key = 2164, .interpreter_gil = 16, .interpreter_is_collecting = 7600,
     .thread_pointer = 152, .thread_frame = 72,
     .frame_previous = 8, .frame_owner = 70,
     .code_version = 92, .code_first_line = 68, .code_first_traceable = 184, .code_instructions = 200,
     .ascii_text = 40, .other_text = 56},
    {.runtime_thread_key = 2340, .interpreter_gil = 16, .interpreter_is_collecting = 7600,
     .thread_pointer = 152, .thread_frame = 72,
     .frame_previous = 8, .frame_owner = 74,
     .code_version = 92, .code_first_line = 68, .code_first_traceable = 192, .code_instructions = 208,
     .ascii_text = 40, .other_text = 56},
};
constexpr TaskLayout task_layouts[] = {
    {.runtime_interpreter = 48, .interpreter_modules = 888,
     .generator_state = 75, .generator_frame = 80, .frame_values = 72, .minor_version = 11},
    {.runtime_interpreter = 48, .interpreter_modules = 944,
     .generator_state = 67, .generator_frame = 72, .frame_values = 72, .minor_version = 12},
    {.runtime_interpreter = 640, .interpreter_modules = 7656,
     .generator_state = 67, .generator_frame = 72, .frame_values = 72, .minor_version = 13},
    {.runtime_interpreter = 816, .interpreter_modules = 7688, .interpreter_threads = 7344, .thread_tasks = 880,
     .generator_state = 67, .generator_frame = 72, .frame_values = 80, .minor_version = 14},
};
// clang-format on
static_assert(std::size(task_layouts) == std::size(python_layouts));
static_assert(std::size(python_layouts) == newest_minor - oldest_minor + 1);

using Exports = std::map<std::string_view, uint64_t>;

/// The addresses of what the file exports under Python's prefixes.
Exports python_exports(const symbols::ElfFile& file) {
  Exports exports;
  symbols::for_each_export(file, [&](std::string_view name, uint64_t address) {
    if (name.starts_with("Py") || name.starts_with("_Py")) exports.emplace(name, address);
  });
  return exports;
}

/// A word of an exported variable's first value; 0 if there is none.
uint64_t initial_word(const symbols::ElfFile& file, const Exports& exports, std::string_view name,
                      uint64_t offset = 0) {
  const auto found = exports.find(name);
  const std::string_view bytes = found != exports.end() ? file.bytes_at(found->second + offset) : "";
  return bytes.size() >= sizeof(uint64_t) ? load<uint64_t>(bytes.data()) : 0;
}

}  // namespace

std::optional<PythonInterpreter> find_python(const symbols::ElfFile& file) {
  // Every version has this function, and few other files mention it.
  constexpr std::string_view mark = "PyEval_EvalFrameEx";
  const auto names = file.section(".dynstr");
  if (!names || ::memmem(names->bytes.data(), names->bytes.size(), mark.data(), mark.size()) == nullptr)
    return std::nullopt;
  const Exports exports = python_exports(file);
  if (!exports.contains(mark)) return std::nullopt;

  if (!file.is_x86_64()) return PythonInterpreter{"it is not for x86-64"};
  const uint64_t version = initial_word(file, exports, "Py_Version");
  if (version == 0) return PythonInterpreter{"it is older than 3.11"};
  const uint64_t major = version >> 24, minor = version >> 16 & 0xff;
  if (major != 3 || minor < oldest_minor || minor > newest_minor)
    return PythonInterpreter{fmt::format("it is version {}.{}", major, minor)};
  constexpr uint64_t release_level_mask = 0xf0, candidate = 0xc0;
  if ((version & release_level_mask) < candidate) return PythonInterpreter{"it is an alpha or beta release"};
  if (exports.contains("_Py_DecRefShared")) return PythonInterpreter{"it is a free-threaded build"};
  if (exports.contains("_Py_NegativeRefcount")) return PythonInterpreter{"it is a debug build"};
  const python_layout& layout = python_layouts[minor - oldest_minor];
  constexpr uint64_t basic_size_offset = 32;
  if (!exports.contains("_PyRuntime") ||
      initial_word(file, exports, "PyCode_Type", basic_size_offset) != layout.code_instructions)
    return PythonInterpreter{"its structures differ from those of a standard build"};
  return PythonInterpreter{.runtime_address = exports.at("_PyRuntime"),
                           .layout = layout,
                           .task_layout = task_layouts[minor - oldest_minor]};
}

}  // namespace weft::capture
