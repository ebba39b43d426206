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
  /// Whether it is the kernel's code for probes.
  bool is_for_probes() const { return path.starts_with("[uprobes"); }
  /// Whether its code can change without the running thread making a system call.
  bool is_volatile() const { return is_writable || is_shared || (inode == 0 && !is_vdso()); }
  bool operator==(const Mapping&) const = default;
};

/// A program or library, where a process has it.
struct Module {
  symbols::Binary* binary = nullptr;
  std::string path;
  uint64_t bias = 0;
};

/// Every file that any traced process has had code from. They stay open, and so outlive their deletion.
using Binaries = std::map<std::string, std::unique_ptr<symbols::Binary>>;

/// A process's memory, between one exec and the next.
class AddressSpace {
 public:
  /// `on_code_change` hears of code that refresh() finds unmapped or mapped otherwise.
  AddressSpace(pid_t tid, Binaries& binaries, replay::LogWriter& log,
               std::function<void(Range)> on_code_change);

  /// /proc says nothing through a thread that has ended, even the first.
  void look_through(pid_t tid) { tid_ = tid; }

  /// Returns the part of `buffer` that could be filled.
  std::span<uint8_t> read(uint64_t address, std::span<uint8_t> buffer) const;
  /// 0 if it cannot be read.
  uint64_t read_word(uint64_t address, unsigned size) const;
  void write_word(uint64_t address, unsigned size, uint64_t value) const;

  /// Reads the mappings again, which ends the life of pointers to them.
  void refresh();
  const std::vector<Mapping>& mappings() const { return mappings_; }
  const Mapping* mapping_at(uint64_t address) const;
  /// Null unless there is executable memory at `address`, even after a refresh.
  const Mapping* code_at(uint64_t address);
  bool has_code_in(Range range) const;

  bool is_probe_code(uint64_t address);
  /// The code that its file has at `address`, whatever has been written over it since; empty if it has none.
  std::span<const uint8_t> original_code(uint64_t address);

  /// The program, and then its libraries.
  std::vector<Module> modules();
  /// Adds it to the log if it is new.
  replay::FunctionId function_at(uint64_t address);

 private:
  struct Source {
    Module module;
    std::unordered_map<const symbols::Function*, replay::FunctionId> functions;
  };

  Source& source_of(const Mapping& mapping);
  symbols::Binary* open_binary(const Mapping& mapping);
  replay::FunctionId add_function(Source& source, const symbols::Function* function);

  pid_t tid_;
  Descriptor memory_;
  Binaries& binaries_;
  replay::LogWriter& log_;
  std::function<void(Range)> on_code_change_;
  std::string listing_;
  std::vector<Mapping> mappings_;
  std::unordered_map<uint64_t, Source> sources_;  ///< By the start of an executable mapping.
};

}  // namespace weft::itrace
