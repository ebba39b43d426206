#pragma once

// What a trace knows about the code in its stacks.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace weft {
struct Frame;
}

namespace weft::model {

/// Memory that a process had mapped, from a time until another mapping covers it.
struct Mapping {
  uint64_t since_ns = 0;  ///< The trace's own time, without TraceInfo::offset_ns.
  uint64_t pid = 0;
  uint64_t begin = 0;
  uint64_t end = 0;
  uint64_t offset = 0;           ///< In the file.
  std::optional<uint64_t> bias;  ///< What was added to the file's addresses.
  /// As symbols::ElfFile::identity, and safe in a path. Empty if it is not known.
  std::string identity;
  std::string path;  ///< Empty for memory with no file.
};

/// One consumer's access to a trace's mappings and symbols. Each `read` function returns what is new since
/// its last call, since a live trace grows. A format overrides the functions that it has data for.
class CodeSource {
 public:
  virtual ~CodeSource() = default;

  /// Gives the user's SymbolOptions::folders, before anything is read.
  virtual void search_in(const std::vector<std::string>& /*folders*/) {}

  virtual std::vector<Mapping> read_mappings() { return {}; }
  /// Tables in the form of /proc/kallsyms.
  virtual std::vector<std::string> read_kernel_symbols() { return {}; }

  /// The processes for which the trace has the names of JIT code.
  virtual std::vector<uint64_t> jit_processes() const { return {}; }
  /// Those names, in the form of /tmp/perf-PID.map. Empty if there are none.
  virtual std::string jit_map(uint64_t /*pid*/) const { return {}; }

  /// The folder with the trace's copies of programs and libraries, each named by its identity; or empty.
  virtual std::string binaries_folder() const { return {}; }

  /// The frames that the trace itself names, such as an interpreter's or those of an imported profile. A
  /// stack refers to them by a number of the format's choosing, in place of an address. Innermost first;
  /// empty for a real address. The view expires at the next call, but the frames' text lives as long as this
  /// object.
  virtual std::span<const Frame> user_frames(uint64_t /*pid*/, uint64_t /*address*/) { return {}; }
  virtual std::span<const Frame> kernel_frames(uint64_t /*address*/) { return {}; }
  /// The user frames among those, in the form of weft's side file `frames`, for a conversion to keep.
  virtual std::string frame_table() const { return {}; }
};

}  // namespace weft::model
