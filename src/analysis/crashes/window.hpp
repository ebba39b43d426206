#pragma once

// One path frame of an instruction log, spelt out so that it can be walked in either direction.

#include "replay/callers.hpp"
#include "replay/path_frame.hpp"

namespace weft::analysis::crashes {

struct Window {
  static constexpr uint32_t none = UINT32_MAX;

  /// A block, or something that happened between two.
  struct Step {
    enum class Kind : uint8_t { block, signal, gap, fault, memory, end };

    const replay::Block* block =
        nullptr;         ///< Of any kind but `block`, it only gives the place, and may be null.
    uint32_t index = 0;  ///< Of its first instruction, from the window's.
    uint32_t first_access = 0;
    uint32_t activation = 0;
    uint32_t depth = 0;
    uint32_t reading = 0;  ///< The latest of `times_ns`.
    Kind kind = Kind::block;
    bool is_short_gap = false;  ///< The code that it skips keeps what a callee must.
  };

  struct Access {
    uint64_t address;
    uint64_t size;
    uint32_t value;  ///< Where it begins in `values`, or `none`.
    uint8_t instruction;
    bool is_write;
    bool is_by_kernel;
  };

  /// A call that had not returned. The first stands for the outermost function that is known.
  struct Activation {
    replay::CallSite site;
    uint64_t hash = 0;  ///< Of all the sites from the outermost on.
    uint32_t parent = none;
    replay::FunctionId entry = none;  ///< The function that was called, if the window has that.
    /// A tail call makes a new activation in the place of the old one, `jumper`, which ended in `jump`.
    uint32_t jumper = none;
    const replay::Block* jump = nullptr;
  };

  /// It takes over the memory of `spare`, if that is given. Faulting in its own would take a third of the
  /// time.
  Window(replay::Log& log, const TracedCall& call, size_t frame, Window* spare);

  /// Empty for a marker that the analysis has no use for.
  static std::optional<Step::Kind> kind_at(const replay::Cursor& cursor);

  /// At most eight bytes of an access. Empty if the log does not have its value.
  std::optional<uint64_t> value_of(const Access& access, uint64_t address, uint64_t size) const;

  uint64_t first_index = 0;
  std::vector<Step> steps;  ///< The last is of the kind `end`.
  std::vector<Access> accesses;
  replay::Buffer<uint8_t> values;
  std::vector<Activation> activations = {{}};
  std::vector<int64_t> times_ns;
  std::vector<std::pair<uint32_t, Fault>> faults;  ///< By step.

 private:
  void follow_callers(std::span<const replay::CallSite> sites, bool may_differ, std::vector<uint32_t>& chain);
  void enter_function(const replay::Code& code, const replay::Block* jump, const replay::Block& block,
                      uint32_t& activation);
  void add_accesses(std::span<const MemoryAccess> added);
};

}  // namespace weft::analysis::crashes
