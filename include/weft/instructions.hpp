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

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <weft/reader.hpp>

namespace weft {

/// One traced call: what one thread or goroutine ran, from the function's first instruction on. In a trace
/// that was made without a function, each thread is one call.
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
    crashed,      ///< The thread got a signal that dumps core, such as SIGSEGV or SIGABRT, and died of it.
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
  int signal = 0;                     ///< The signal that it crashed with.
  uint64_t dropped_instructions = 0;  ///< Those that ran before the ones that --last kept.
  int64_t net_ns = 0;                 ///< With --times: its duration, without the tracer's stops.
  bool is_whole_thread = false;       ///< `function` is then empty.
  bool has_memory = false;
  bool has_times = false;
};

/// A load or a store, in a trace that was made with --memory. An instruction's reads come before its writes.
/// A `rep` instruction has one access for each whole range, and a masked one for each stretch of active
/// elements.
struct MemoryAccess {
  enum class Kind : uint8_t { read, write };

  Kind kind = Kind::read;
  bool is_by_kernel = false;  ///< A system call's output, or a signal's frame.
  uint8_t instruction = 0;    ///< The position of its instruction in that instruction's block.
  uint64_t address = 0;
  uint64_t size = 0;
  std::span<const uint8_t> value;  ///< In the order of memory. Empty for an access of more than 1 MiB.

  /// The first eight bytes of `value`, as a little-endian number.
  uint64_t number() const {
    uint64_t result = 0;
    if (!value.empty()) std::memcpy(&result, value.data(), std::min(value.size(), sizeof result));
    return result;
  }
};

/// A signal that an instruction caused, or that the thread crashed with.
struct Fault {
  int signal = 0;
  int code = 0;          ///< siginfo's si_code. It is positive if an instruction caused the signal.
  uint64_t address = 0;  ///< siginfo's si_addr, or 0 if the kernel gave none, as for a non-canonical pointer.
  uint64_t ip = 0;
  bool is_fatal = false;  ///< Otherwise a handler follows.
  /// The instruction at `ip`, which did not complete. Empty after abort(), a trap or a jump to where no code
  /// is. If the fault is fatal, this is also the call's last instruction.
  std::span<const uint8_t> bytes;
  /// rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8 to r15, and the flags.
  std::array<uint64_t, 17> registers{};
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
  int64_t tid = 0;                       ///< The call's, unless its goroutine has moved to another thread.
  std::span<const MemoryAccess> memory;  ///< This expires with the instruction.
  /// With --times, for a call or a return: the time since the traced call began, without the tracer's stops.
  std::optional<int64_t> net_ns;
  const Fault* fault = nullptr;  ///< For the last instruction of a call that crashed.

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
    fault,
    memory,   ///< Accesses without an instruction: a signal's frame, or part of an interrupted `rep`.
    callers,  ///< What --last kept begins here.
  };

  Kind kind = Kind::time;
  int64_t time_ns = 0;  ///< The latest reading of the clock.
  int signal = 0;
  std::string_view reason;  ///< Of a gap: "rseq", "vdso", "unreadable", "damaged" or "parked".
  std::span<const RegisterValue> registers;
  const Fault* fault = nullptr;
  std::span<const MemoryAccess> memory;
  /// The calls that have not returned, outermost first. `ip` is the return address or, where that is not
  /// known, the start of the function.
  std::span<const InstructionPlace> callers;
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
