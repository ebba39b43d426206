#pragma once

// The log has the values in memory, but not those in registers. These are worked out from the instructions
// that wrote them.

#include "analysis/crashes/history.hpp"

namespace weft::analysis::crashes {

/// What last changed a register.
struct Writer {
  enum class Kind : uint8_t {
    instruction,
    kernel,  ///< As it started a signal's handler.
    gap,
    none,  ///< Nothing in the thread's history.
  };
  Kind kind = Kind::none;
  Point point;
};

/// A handler that has returned is passed over, as the kernel restored the registers after it. So is the
/// instruction at `ignored_ip`.
Writer find_writer(History& history, Point before, x86::Register which, uint64_t ignored_ip = 0);

struct Evaluation {
  std::optional<uint64_t> number;
  bool is_constant = false;  ///< It comes from the code alone.
  bool is_offset = false;    ///< It has been widened or scaled, as an index is and a pointer is not.
  /// The instruction whose result it is made from, with constants alone.
  std::optional<Point> input;
};

class RegisterValues {
 public:
  explicit RegisterValues(History& history) : history_(history) {}

  /// The registers at one point are known, and the instruction there has logged no access.
  void set_fault(Point point, const Fault& fault) { fault_ = {point, fault}; }

  /// An operand of the instruction at `point`, before that runs. It is not scaled.
  Evaluation evaluate(Point point, const x86::Operand& operand);
  /// The result of arithmetic that the instruction at `point` does.
  Evaluation evaluate(Point point, const x86::Derivation& arithmetic);
  /// What the instruction at `point` leaves in a register that it writes.
  Evaluation evaluate_result(Point point, const x86::Operand& written);
  /// The read of the instruction at `point` that has the operand, cut down to that.
  std::optional<std::pair<uint64_t, std::optional<uint64_t>>> find_read(Point point,
                                                                        const x86::Operand& operand);

 private:
  Evaluation operand_at(Point point, const x86::Operand& operand);
  Evaluation result_at(Point point, const x86::Operand& written);
  Evaluation calculate(Point point, const x86::Derivation& arithmetic);

  History& history_;
  std::optional<std::pair<Point, Fault>> fault_;
  int steps_left_ = 0;
};

}  // namespace weft::analysis::crashes
