#pragma once

#include "replay/code.hpp"
#include "replay/entry_numbers.hpp"
#include "replay/frame_writer.hpp"

namespace weft::replay {

/// A run's effect on the instruction count and the call stack, computed once per run.
struct RunEffect {
  uint64_t address = 0;  ///< Of its first block.
  uint32_t first_call = 0;
  uint16_t instructions = 0;
  uint8_t call_count = 0;  ///< The calls that the run leaves open, not counting a return at its very end.
  /// What the run's last instruction does to the stack. The exact effect depends on the next address.
  enum StackChange : uint8_t {
    nothing,
    returns,
    switches_by_return,
    switches_by_jump,
    skips
  } stack_change = nothing;
};

/// What a run logs besides its number.
struct RunWords {
  uint32_t first_reading = 0;
  uint16_t words = 0;
  uint8_t readings = 0;  ///< One for each block that ends in a call or a return.
};

/// Builds the code tables, and writes frames. Equal entries share a number.
class LogWriter {
 public:
  explicit LogWriter(std::function<void(std::string_view)> append) : frames_(std::move(append)) {}

  uint32_t add(const Module& module) { return intern(encode(module), code_.modules.size()); }
  /// Adds a function. For a cold part, `whole` is the function that it was split from.
  FunctionId add(Function function, const FunctionId* whole = nullptr);
  BlockId add(const Block& block) { return intern(encode(block), code_.blocks.size()); }
  /// The run of `parent` and then `block`; `parent` itself if the block is empty. Any return in `parent` must
  /// match a call in `parent`.
  RunId extend(RunId parent, const Block& block, std::span<const AccessSite> sites = {});
  /// The run that has only the first `instructions` of `run`.
  RunId truncate(RunId run, uint32_t instructions);

  const Code& code() const { return code_; }
  std::span<const RunEffect> effects() const { return effects_; }
  /// What RunEffect::first_call refers to. Two sites can be read from any such index.
  const CallSite* calls() const { return calls_.data(); }
  const RunWords& words_of(RunId run) const { return run_words_[run]; }
  /// The numbers of the words that hold a run's readings of the clock; 0 for a block that does not read it.
  std::span<const uint16_t> readings_of(const RunWords& run) const {
    return {readings_.data() + run.first_reading, run.readings};
  }

  /// For a frame that refers to the tables. First it writes what has been added to those.
  FrameWriter& frames();

 private:
  uint32_t intern(std::string_view entry, size_t next_number);
  void add_effect(RunId parent, const Block& block);
  void add_words(RunId parent, const Block& block, std::span<const AccessSite> sites);
  void write_code();

  FrameWriter frames_;
  Code code_;
  EntryNumbers numbers_;
  std::vector<RunEffect> effects_ = {{}};
  std::vector<CallSite> calls_ = {{}, {}};
  std::vector<RunWords> run_words_ = {{}};
  std::vector<uint16_t> readings_;
  std::string unwritten_code_;
};

}  // namespace weft::replay
