#pragma once

// Why a program crashed, and where a value came from: what `weft explain` and `weft origin` say of an
// instruction trace, as data. See docs/crashes.md.
//
//   auto reader = weft::Reader::open("weft.trace");
//   for (const weft::Store& store : weft::origin(reader, "session.user").stores)
//     std::cout << store.at.stack.user.at(0).function << '\n';
//
// The results own all their data.

#include <weft/call_stack.hpp>
#include <weft/stack.hpp>

namespace weft {

/// One execution of an instruction.
struct Execution {
  int64_t tid = 0;
  uint64_t index = 0;       ///< As in `weft report --instructions`.
  std::string instruction;  ///< In Intel's syntax; empty if it is not known.
  CallStack stack;
  bool is_stack_cut = false;  ///< It has only the innermost frames.
  std::string source;         ///< The text of the line at the stack's place, if the file can be read.
};

struct MemoryRange {
  uint64_t address = 0;
  uint64_t size = 0;
  std::string variable;  ///< "cache.slots[3].next" or "((node*)0x4052a0)->next"; empty if it is not known.
};

struct Store {
  Execution at;
  MemoryRange range;  ///< The bytes that were later read, of which this was the last store to any.
  std::optional<uint64_t> value;  ///< Theirs, when they were read.
  /// All the neighbouring bytes that the same line wrote with it, by a loop or a call such as memcpy.
  MemoryRange written;
  bool may_have_written_more = false;
  /// If `written` begins below `range`: the store that had last filled exactly that range, and its value.
  std::optional<Execution> overwritten;
  uint64_t overwritten_value = 0;
  /// If it went through a pointer to a block of the heap, and out of that: its allocation, and the block.
  std::optional<Execution> overrun_allocation;
  MemoryRange overrun_block;
};

/// A block of the heap that was used after it had been freed, or pages after they had been unmapped.
struct FreedBlock {
  enum class Use : uint8_t { read, write, free, call };

  MemoryRange block;  ///< Its size is the allocator's own, or 0 if that is not known.
  Use use = Use::read;
  Execution used, freed;
  std::optional<Execution> allocated;
};

/// An access to memory that was not the program's to use, or had been given no value. What it read was left
/// there by unrelated code.
struct StrayAccess {
  enum class Kind : uint8_t {
    outside_block,  ///< It lies before or after the block of the heap that its pointer is to.
    unset_block,    ///< Nothing had written there since the block was allocated.
    unset_local,    ///< Nothing had written there since the function with that frame was called.
    after_return,   ///< Its pointer is to a local variable of a call that had returned.
  };

  Kind kind = Kind::outside_block;
  bool is_write = false;
  Execution used;
  MemoryRange range;
  MemoryRange object;  ///< The block or, after a return, the variable. Its size is 0 if that is not known.
  /// Where the block was allocated, or the variable's address was taken.
  std::optional<Execution> made;
};

struct Origin {
  /// Why the value cannot be followed further back. Later releases add more, at the end.
  enum class End : uint8_t {
    constant,        ///< `source` has it in its code.
    computed,        ///< By `source`.
    allocated,       ///< It points to the block `range`, which the allocator returned at `source`.
    kernel,          ///< A system call at `source` gave it, or a signal's delivery did.
    no_store,        ///< Nothing in the history wrote `range`, which `source` read.
    unseen_store,    ///< What `source` read in `range` is not what the history last wrote there.
    unordered,       ///< Which of `rivals` last wrote `range` is not known.
    history_begins,  ///< It was in a register when the thread's history began.
    gap,             ///< It was in a register after code that was not traced.
    read_only,       ///< `range` is in the read-only data of a program or a library, as a string literal is.
    freed,           ///< It is the allocator's own data, which `source` put in a block that it had freed.
  };

  std::vector<Store> stores;    ///< Those that the value passed through, the latest first.
  uint64_t omitted_stores = 0;  ///< Repeats of those, and the middle of a very long list.
  End end = End::no_store;
  std::optional<Execution> source;
  MemoryRange range;
  std::vector<Store> rivals;
  bool is_history_cut = false;  ///< --last has dropped older instructions.

  /// If `source` is inside a call that returned the value: the function, and the call.
  std::string returning_function;
  std::optional<Execution> returning_call;
  std::optional<uint64_t> returned_value;  ///< Before anything was added to it.
  std::optional<FreedBlock> freed;
  std::optional<StrayAccess> stray;
  /// With End::no_store: `range` is in a global variable, which still has the value that it started with.
  bool is_initial = false;
};

struct Crash {
  /// Later releases add more, at the end.
  enum class Kind : uint8_t {
    unknown,
    bad_read,
    bad_write,
    bad_jump,  ///< Through a pointer to a function, or the like.
    bad_return,
    stack_overflow,
    division,
    illegal_instruction,
    aborted,        ///< By the program itself, or a library of its.
    stack_smashed,  ///< The compiler's guard on the stack had changed.
    heap_check,     ///< The allocator aborted.
    sent,           ///< The signal came from elsewhere.
    buffer_check,   ///< _FORTIFY_SOURCE stopped an overflow.
  };
  /// What `value` is.
  enum class Subject : uint8_t {
    pointer,
    index,
    target,
    return_address,
    divisor,
    tested,
    block_header,
    length,
    stack_pointer
  };

  int signal = 0;
  int64_t pid = 0;
  int64_t time_ns = 0;
  Kind kind = Kind::unknown;
  std::optional<uint64_t> address;  ///< The one that could not be used.
  bool is_protected = false;        ///< That address is mapped, but not for such an access.
  Execution at;                     ///< A snapshot has no instruction, and may have no thread or stack.
  bool has_instructions = false;
  bool has_memory = false;

  /// Of the value that is to blame or, before an abort, that was last tested. Empty if there is none.
  std::optional<Origin> origin;
  Subject subject = Subject::pointer;
  std::optional<uint64_t> value;
  std::optional<Execution> test;  ///< With Subject::tested.
  /// A return or a call that went to the wrong code, which then ran on until the fault. `value` is its
  /// target.
  std::optional<Execution> detour;
  bool is_misaligned = false;  ///< The address is not a multiple of what the instruction needs.
  bool is_unbacked = false;    ///< It is mapped, but its file has no such page.
  /// With Kind::stack_overflow: how many calls were open, and the one that began their recursion.
  uint64_t depth = 0;
  std::optional<Execution> recursion;
};

/// Where the contents of some memory came from.
struct ValueOrigin : Origin {
  MemoryRange asked;  ///< Its size is 0 for a variable in a register.
  std::optional<uint64_t> value;
};

struct OriginOptions {
  std::optional<uint64_t> size = {};    ///< The default is a variable's own, and 8 bytes at an address.
  std::optional<uint64_t> before = {};  ///< An instruction's index. The default is the crash, or the end.
  SymbolOptions symbols = {};           ///< Lines are always looked up.
};

/// `target` is an address such as "0x4040a0", or a variable such as "table[3].next->name". Throws Error if
/// there is no such variable, or the reader has no trace that `weft itrace --memory` made.
WEFT_API ValueOrigin origin(Reader& reader, const std::string& target, const OriginOptions& options = {});

// What `weft origin` and `weft origin --json` print.
WEFT_API std::string to_text(const ValueOrigin& origin, bool has_stacks = false);
WEFT_API std::string to_json(const ValueOrigin& origin);

}  // namespace weft
