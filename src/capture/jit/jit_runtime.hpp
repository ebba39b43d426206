#pragma once

// Unwinds and names the code that a virtual machine generates or interprets, by reading the machine's own
// tables from outside. The program needs no flag, and nothing in it is changed or stopped.

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "capture/jit/process_memory.hpp"
#include "unwind/x86/walk.hpp"

namespace weft::capture {

/// A function of the program's own language, at one of its lines.
struct SourceFrame {
  std::string symbol;
  std::string_view module;
  std::string file;
  uint32_t line = 0;
};

/// Gives the number that stands for a frame in a stack, in place of an address.
using FrameNumbering = std::function<uint64_t(const SourceFrame&)>;

/// The thread that is being unwound, as it was at its event.
class ThreadView {
 public:
  enum class Memory : uint8_t { data, generated_code, code_of_file };

  virtual ~ThreadView() = default;
  /// 0 outside the copy of the stack.
  virtual uint64_t stack_word(uint64_t address) = 0;
  virtual Memory memory_at(uint64_t address) const = 0;
};

class JitRuntime {
 public:
  using Left = unwind::Left;

  explicit JitRuntime(ProcessMemory memory) : memory_(std::move(memory)) {}
  virtual ~JitRuntime() = default;

  void set_event_time(uint64_t time_ns) { memory_.set_event_time(time_ns); }
  /// Moves `frame` to its caller, and appends to `frames` what stands for it in the stack, innermost first:
  /// its address, the numbers of its functions, both or nothing.
  virtual Left leave(unwind::Position& frame, ThreadView& thread, std::vector<uint64_t>& frames) = 0;

 protected:
  ProcessMemory& memory() { return memory_; }

 private:
  ProcessMemory memory_;
};

struct RuntimeVariable {
  uint64_t address = 0, size = 0;
};
/// The variables in a process that a runtime has for debuggers, by name.
using RuntimeSymbols = std::map<std::string, RuntimeVariable>;

constexpr const char* v8_bytecode_sizes_symbol = "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE";

// These return null for a version whose tables they cannot read.
std::unique_ptr<JitRuntime> open_hotspot(ProcessMemory memory, const RuntimeSymbols& symbols,
                                         FrameNumbering numbering);
std::unique_ptr<JitRuntime> open_v8(ProcessMemory memory, const RuntimeSymbols& symbols,
                                    FrameNumbering numbering);

}  // namespace weft::capture
