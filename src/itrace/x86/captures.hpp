#pragma once

#include "itrace/x86/memory_use.hpp"

namespace weft::itrace::x86 {

/// What translated code logs besides its path.
struct Logging {
  bool has_memory = false;
  bool has_times = false;
  /// Whether the clock is read before each atomic instruction, which gives an order to threads that share
  /// locks.
  bool orders_threads = false;
};

/// A value that translated code copies to the log.
struct Capture {
  enum class Source : uint8_t {
    general_register,
    memory,
    segment_base,
    mask_register,
    clock,
    target,  ///< Of an indirect transfer.
  };

  Source source = Source::general_register;
  uint8_t number = 0;  ///< Of the register.
  uint8_t size = 8;
  uint16_t word = 0;  ///< The first of the run's words that it fills.
  Address address;
};

struct Captures {
  std::vector<Capture> before;
  /// A register or memory. It fills the last of the instruction's words, and memory is that of its last site.
  std::optional<Capture> after;
  bool is_fill = false;
  bool is_copy = false;  ///< It logs a CopyRecord instead, and so must end its fragment.
};

/// Chooses what a fragment logs, so that a reader can work out each access. It follows which registers the
/// reader already knows: a pointer that was just loaded, a constant, or the stack pointer after a push costs
/// no word.
class CapturePlanner {
 public:
  /// Whether add() can take an instruction. Any other has to be single-stepped.
  static bool can_capture(const MemoryUse& use);

  /// Plans for the fragment's next instruction, which is at `position` in its block, and appends its sites.
  Captures add(const MemoryUse& use, bool reads_clock, uint8_t position,
               std::vector<replay::AccessSite>& sites);
  uint16_t words() const { return words_; }

 private:
  /// A word of the run, plus a constant.
  struct Term {
    uint16_t word = 0;
    uint64_t offset = 0;
  };

  uint16_t capture_before(Capture capture);
  uint16_t capture_after(Capture capture);
  Term term_of(Register number);
  /// Fills in all that is known before the instruction runs.
  replay::AccessSite begin_site(const MemoryUse& use, const Access& access);

  std::array<std::optional<Term>, register_count> known_;
  std::array<uint16_t, 3> segment_words_{};
  uint16_t words_ = 0;
  Captures captures_;
};

}  // namespace weft::itrace::x86
