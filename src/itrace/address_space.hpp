#pragma once

#include <functional>
#include <map>
#include <span>
#include <unordered_map>

#include "replay/log_writer.hpp"
#include "symbols/binary.hpp"

namespace weft::itrace {

constexpr uint64_t page_bytes = 4096;

struct Range {
  uint64_t begin = 0;
  uint64_t end = 0;

  bool contains(uint64_t address) const { return address >= begin && address < end; }
  bool overlaps(const Range& other) const { return begin < other.end && other.begin < end; }
  bool operator==(const Range&) const = default;
};

struct Mapping {
  Range range;
  bool is_readable = false;
  bool is_writable = false;
  bool is_executable = false;
  bool is_shared = false;
  uint64_t offset = 0;
  uint64_t inode = 0;
  std::string path;

  bool is_vdso() const { return path == "[vdso]"; }
  /// Whether this is a page that the kernel has added for uprobes.
  bool is_uprobe_page() const { return path.starts_with("[uprobes"); }
  /// Whether code in this mapping can change without a system call by the traced thread, as a JIT's does.
  bool is_mutable() const { return is_writable || is_shared || (inode == 0 && !is_vdso()); }
  bool operator==(const Mapping&) const = default;
};

/// A program or library that a process has loaded.
struct Module {
  symbols::Binary* binary = nullptr;
  std::string path;
  uint64_t bias = 0;
};

/// The ELF files of all traced processes. They are kept open, so they can still be read after being deleted.
using Binaries = std::map<std::string, std::unique_ptr<symbols::Binary>>;

/// The memory and mappings of a traced process. An exec starts a new AddressSpace.
class AddressSpace {
 public:
  /// refresh() calls `on_code_change` for each range of code that has been unmapped or remapped.
  AddressSpace(pid_t tid, Binaries& binaries, replay::LogWriter& log,
               std::function<void(Range)> on_code_change);

  /// Chooses the thread whose /proc files are read. Those of an exited thread are empty, even the main
  /// thread's.
  void set_proc_thread(pid_t tid) { tid_ = tid; }

  /// Returns the part of `buffer` that could be filled.
  std::span<uint8_t> read(uint64_t address, std::span<uint8_t> buffer) const;
  /// Returns 0 if the address cannot be read.
  uint64_t read_word(uint64_t address, unsigned size) const;
  void write_word(uint64_t address, unsigned size, uint64_t value) const;

  /// Rereads /proc/PID/maps. This invalidates all pointers to mappings.
  void refresh();
  const std::vector<Mapping>& mappings() const { return mappings_; }
  const Mapping* mapping_at(uint64_t address) const;
  /// The executable mapping at `address`, or null. Calls refresh() if none is known.
  const Mapping* code_at(uint64_t address);
  bool has_code_in(Range range) const;

  bool is_probe_code(uint64_t address);
  /// The code from `address` onwards as the ELF file has it, without the patches of uprobes. Empty if there
  /// is no file.
  std::span<const uint8_t> original_code(uint64_t address);

  /// The program, and then its libraries.
  std::vector<Module> modules();
  /// The function that contains `address`. It is added to the log on first use.
  replay::FunctionId function_at(uint64_t address);
  /// A range from `address` on, in which function_at() stays the same.
  Range rest_of_function(uint64_t address);

 private:
  struct MappedCode {
    Module module;
    std::unordered_map<const symbols::Function*, replay::FunctionId> functions;
  };

  MappedCode& mapped_code_of(const Mapping& mapping);
  symbols::Binary* open_binary(const Mapping& mapping);
  replay::FunctionId add_function(MappedCode& code, const symbols::Function* function);

  pid_t tid_;
  Descriptor memory_;
  Binaries& binaries_;
  replay::LogWriter& log_;
  std::function<void(Range)> on_code_change_;
  std::string listing_;
  std::vector<Mapping> mappings_;
  std::unordered_map<uint64_t, MappedCode> mapped_code_;  ///< Keyed by the start of the mapping.
};

}  // namespace weft::itrace
