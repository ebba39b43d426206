#pragma once

// Replays the instructions that `weft itrace` recorded.
//
//   auto reader = weft::InstructionReader::open("weft.trace");
//   reader.follow_instructions([](const weft::Instruction& instruction) {
//     std::printf("ip=%#lx opcode=%02x\n", instruction.ip, instruction.bytes[0]);
//   });
//   reader.iterate();
//
// What a handler is given expires when it returns. The names and bytes in it live as long as the reader.

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <weft/reader.hpp>

namespace weft {

/// One traced call: what one thread or goroutine ran, from the function's first instruction on.
struct TracedCall {
  enum class End : uint8_t {
    cut_short,  ///< The recording stops without saying why.
    returned,
    unwound,      ///< An exception or a longjmp left the function.
    reached,      ///< The thread came to the location given by --until.
    limited,      ///< By --max-instructions.
    exited,       ///< The thread, the goroutine or their process ended.
    replaced,     ///< By an exec.
    interrupted,  ///< The tracer let go.
  };

  uint32_t number = 0;  ///< From 1, in the order in which the calls began.
  std::string function;
  int64_t pid = 0;
  int64_t tid = 0;
  int64_t begin_ns = 0;
  int64_t end_ns = 0;
  uint64_t first_index = 0;  ///< How many instructions the calls before it have.
  uint64_t instructions = 0;
  End end = End::cut_short;
};

/// Where a replay stands.
struct InstructionPlace {
  const TracedCall* call = nullptr;
  uint64_t index = 0;  ///< How many instructions of the trace come before.
  uint32_t depth = 0;  ///< 0 in the traced function, and one more for each call or signal handler.
  uint64_t ip = 0;
  std::string_view symbol;    ///< Demangled; empty where the code has no name.
  uint64_t offset = 0;        ///< From the symbol. Without one, the same as `module_ip`.
  std::string_view module;    ///< The path of the program or library; empty for generated code.
  std::string_view build_id;  ///< The module's, in hexadecimal.
  uint64_t module_ip = 0;     ///< `ip` as objdump shows it in the module, whatever ASLR did.
};

struct RegisterValue {
  std::string_view name;  ///< "rax", "rflags", "xmm0"
  uint64_t value = 0;
  std::optional<uint64_t> high;  ///< The upper half of a 128-bit register.
};

struct WEFT_API Instruction : InstructionPlace {
  std::span<const uint8_t> bytes;
  bool is_32_bit = false;
  /// What it changed, in a trace that was made with --registers. This expires with the instruction.
  std::span<const RegisterValue> registers;
  int64_t tid = 0;  ///< The call's, unless its goroutine has moved to another thread.

  /// In Intel's syntax.
  std::string disassemble() const;
};

/// Instructions that follow each other in memory, and ran in a row. Only the last can be a branch; a long
/// straight stretch may come as several blocks.
struct InstructionBlock : InstructionPlace {
  std::span<const uint8_t> bytes;
  std::span<const uint8_t> lengths;  ///< One for each instruction.
};

/// Something that happened between two instructions.
struct InstructionMark : InstructionPlace {
  enum class Kind : uint8_t {
    call_begin,
    call_end,
    time,       ///< The clock was read here. What happened before the next reading has no finer place.
    signal,     ///< A handler starts. `ip` is where the thread was.
    gap,        ///< Instructions ran from `ip` on that the trace lacks.
    registers,  ///< Their values at the start of the call, or what the kernel or a gap changed.
  };

  Kind kind = Kind::time;
  int64_t time_ns = 0;  ///< The latest reading of the clock.
  int signal = 0;
  std::string_view reason;  ///< Of a gap: "rseq", "vdso", "unreadable", "damaged" or "parked".
  std::span<const RegisterValue> registers;
};

/// Failures throw Error. Use a reader from one thread at a time.
class WEFT_API InstructionReader {
 public:
  /// ENODATA if the trace holds no instruction log.
  static InstructionReader open(const std::string& path);

  InstructionReader(InstructionReader&&) noexcept;
  InstructionReader& operator=(InstructionReader&&) noexcept;
  ~InstructionReader();

  std::span<const TracedCall> calls() const;
  uint64_t instruction_count() const;

  /// Keeps the instructions whose index is at least `begin` and less than `end`, without reading the rest.
  void select_range(uint64_t begin, uint64_t end = UINT64_MAX);
  /// Keeps one call, by its number.
  void select_call(uint32_t number);

  // Each sets the one handler of its kind. Following blocks is several times as fast as following
  // instructions.
  void follow_instructions(Callback<Instruction> handler);
  void follow_blocks(Callback<InstructionBlock> handler);
  void follow_marks(Callback<InstructionMark> handler);
  /// Calls `handler` for the damage found so far, and then for each piece as it is found.
  void on_warning(std::function<void(const Warning&)> handler);

  /// Replays the selection from its start, call by call. Returns Flow::stop at once if a handler does.
  Flow iterate();

 private:
  struct State;
  explicit InstructionReader(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace weft
