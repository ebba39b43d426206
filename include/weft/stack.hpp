#pragma once

// Names for the addresses in stacks, long after the processes have gone.
//
//   weft::Symbolizer symbolizer(reader);
//   for (const weft::Event& event : reader) {
//     for (const weft::Frame& frame : symbolizer.user_stack(event).frames) std::cout << frame.symbol << '\n';
//   }

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <weft/reader.hpp>

namespace weft {

/// Its text lives as long as the symbolizer, and is empty where it is not known.
struct Frame {
  uint64_t address = 0;
  std::string_view symbol;  ///< Demangled.
  uint64_t offset = 0;      ///< From the start of the function.
  /// A file's name, "[vdso]", "[jit]", "[kernel]", or a kernel module's name in brackets.
  std::string_view module;
  std::string_view module_path;
  /// The address as the file has it, for objdump and addr2line; 0 if not known.
  uint64_t module_address = 0;

  // Only with SymbolOptions::wants_lines, or where the trace itself names the frame.
  std::string_view file;
  uint32_t line = 0;
  bool is_inlined = false;  ///< Whether this function was inlined into the next frame's, at the same address.

  /// Whether its code is the C library's, in a program that was linked statically.
  bool is_static_libc = false;
  /// Whether its function begins a span that the trace declares. In a file without symbols: whether any
  /// function does.
  bool has_span = false;
};

struct Stack {
  /// Innermost first. The view expires at the symbolizer's next call for a stack of the same kind.
  std::span<const Frame> frames;
  bool is_cut = false;      ///< The stack had more frames than these.
  bool is_guessed = false;  ///< Some code had no unwind table, so frames may be missing or wrong.
};

struct SymbolOptions {
  /// Where to look for programs, libraries and debug files, before the paths in the trace.
  std::vector<std::string> folders;
  /// Whether to read DWARF for files, lines and inlined functions.
  bool wants_lines = false;
  /// Told once of each file that is missing or has been rebuilt, or whose debug information cannot be read.
  std::function<void(const Warning&)> on_warning;
};

/// Use it from one thread at a time. Only weft's own traces say what a process had mapped, so the user frames
/// of others have addresses alone.
class WEFT_API Symbolizer {
 public:
  /// The reader must outlive it, and stay where it is.
  explicit Symbolizer(const Reader& reader, SymbolOptions options = {});
  Symbolizer(Symbolizer&&) noexcept;
  Symbolizer& operator=(Symbolizer&&) noexcept;
  ~Symbolizer();

  /// Empty for an event that has none.
  Stack user_stack(const Event& event);
  Stack kernel_stack(const Event& event);

  /// For addresses that were copied from an event of that trace, process and time.
  std::span<const Frame> user_frames(size_t trace, int64_t pid, int64_t time_ns,
                                     std::span<const uint64_t> addresses);
  /// The same for the kernel's.
  std::span<const Frame> kernel_frames(size_t trace, std::span<const uint64_t> addresses);

  /// The global or static variable at an address, if it is of a program or library that has a frame in the
  /// user stack `addresses`; no other is sure to be mapped. With SymbolOptions::wants_lines it names the
  /// member: "cache.shards[3].lock". Otherwise it is "cache+0xd8". Empty for none. It lives as long as the
  /// symbolizer.
  std::string_view variable_at(size_t trace, int64_t pid, int64_t time_ns,
                               std::span<const uint64_t> addresses, uint64_t address);

  /// How often a process's mappings had changed by that time. While this stays the same, so do the frames of
  /// its addresses, which a caller may therefore keep.
  uint32_t mapping_changes(size_t trace, int64_t pid, int64_t time_ns);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weft
