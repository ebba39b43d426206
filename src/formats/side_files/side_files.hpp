#pragma once

// The files in which a weft trace keeps what names its stacks. A CTF trace has them in its `weft` folder, and
// a trace.dat in its notes. docs/trace-layout.md describes them.

#include <map>
#include <memory>
#include <string>

#include "model/code_source.hpp"

namespace weft::side_files {

/// Each file's text, by its path within the `weft` folder.
using Files = std::map<std::string, std::string>;

/// Parses a line of a file in `mappings/`. Empty if it is malformed.
std::optional<model::Mapping> parse_mapping(std::string_view line);
/// Such a line, with its end.
std::string format_mapping(const model::Mapping& mapping);

/// A frame that has a name and no address, such as an interpreter's.
struct NamedFrame {
  std::string_view module, symbol, file;
  uint32_t line = 0;
};
/// The file of those frames.
constexpr const char* frames_file = "frames";
/// What stands for it in a stack. It is no valid address, and depends on the frame alone, so traces can be
/// merged.
uint64_t number_of(const NamedFrame& frame);
/// Parses a line of that file into a number and its frame. Empty if it is malformed.
std::optional<std::pair<uint64_t, NamedFrame>> parse_frame(std::string_view line);
/// Such a line, with its end.
std::string format_frame(const NamedFrame& frame);

/// `may_grow` is for a recording that is still running or was cut short, whose files may end in half a line.
std::unique_ptr<model::CodeSource> open_folder(std::string folder, bool may_grow);
/// `files` must outlive the result.
std::unique_ptr<model::CodeSource> open_stored(const Files& files);

// For writers, which can gather several traces' files into one set.

/// The file of the kernel's symbols, in the form of /proc/kallsyms.
constexpr const char* kernel_symbols_file = "stack_symbols";
/// The folder of the copies of programs and libraries.
constexpr const char* binaries_folder = "binaries";

void add_mapping(Files& files, const model::Mapping& mapping);
void add_kernel_symbols(Files& files, std::string_view lines);
void add_frames(Files& files, std::string_view lines);
void add_jit_map(Files& files, uint64_t pid, std::string_view lines);

}  // namespace weft::side_files
