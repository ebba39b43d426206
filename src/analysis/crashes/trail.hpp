#pragma once

// Follows a value backwards: from a register to the instruction that wrote it, and from a load to the store
// that it read. Each load's value is checked against what the later copies held.

#include <weft/crash.hpp>

#include "analysis/crashes/heap.hpp"
#include "analysis/crashes/last_store.hpp"
#include "analysis/crashes/register_values.hpp"
#include "analysis/instructions/code_names.hpp"

namespace weft::analysis::crashes {

/// A store, and the load that read it.
struct Hop {
  FoundStore store;
  Load load;
};

/// An Origin, before anything in it has a name.
struct Trail {
  /// A function gave the value to its caller in a register.
  struct Return {
    Point writer;
    uint32_t caller_depth;
    std::optional<uint64_t> value;
  };

  std::optional<uint64_t> value;  ///< Where the trail starts or, with `is_index`, of the index.
  bool is_index = false;          ///< The pointer looked sound, so the trail is that of what was added to it.
  std::vector<Hop> hops;
  uint64_t omitted_hops = 0;
  std::vector<Load> loads;      ///< The latest first, but for the restoring of saved registers.
  std::vector<Return> returns;  ///< The latest first.

  Origin::End end = Origin::End::no_store;
  std::optional<Point> source;
  uint64_t block = 0;  ///< With End::allocated; 0 if it is not known.
  std::vector<Hop> rivals;
  /// If the value is an address on the stack: the instruction that took it from the stack pointer.
  std::optional<Point> frame;
};

/// Which input of a sum is followed.
enum class Aim : uint8_t {
  value,        ///< The one that is not a constant.
  bad_address,  ///< A large index to a plausible pointer, and otherwise the pointer.
  pointer,
};

/// What the searches in one history share.
struct Searcher {
  Searcher(replay::Log& log, const TracedCall& member, const SymbolOptions& symbols)
      : history(log, member), registers(history), heap(history), names(history.code(), symbols) {}

  /// An operand of the instruction at `point`, or any register there.
  Trail follow(Point point, const x86::Operand& operand, Aim aim);
  /// The address of one of its memory operands.
  /// After `max_steps` instructions, the trail ends as if at a gap.
  Trail follow(Point point, const x86::Derivation& address, Aim aim, size_t max_steps = SIZE_MAX);
  Trail follow(const Load& load, Aim aim);

  History history;
  RegisterValues registers;
  Heap heap;
  CodeNames names;
};

}  // namespace weft::analysis::crashes
