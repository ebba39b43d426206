#pragma once

#include "unwind/x86/walk.hpp"

namespace weft::unwind {

/// The rule for the innermost frame of a thread that the kernel has sampled. `look_up` gives an address's.
template <class LookUp>
RuleWord first_rule(const Registers& registers, LookUp look_up) {
  const auto is_known = [](RuleWord rule) { return std::bit_cast<Rule>(rule).step != Step::none; };
  const RuleWord rule = look_up(registers.values[rip]);
  if (is_known(rule) || !registers.is_after_system_call()) [[likely]]
    return rule;
  // clone's table ends before its two-byte system call, as it would be wrong for the child, which gets 0.
  const RuleWord before = look_up(registers.values[rip] - 3);
  const bool is_child = is_known(before) && registers.values[rax] == 0;
  return is_child ? word_of({.step = Step::outermost}) : before;
}

}  // namespace weft::unwind
