#pragma once

#include "itrace/x86/assembler.hpp"
#include "itrace/x86/fragment_plan.hpp"

namespace weft::itrace::x86 {

/// A place that jumps to the translation of `target`, once there is one.
struct Exit {
  uint32_t site;
  uint64_t target;
};

/// No fragment or lookup entry takes more.
constexpr uint32_t max_emitted_bytes = 64 << 10;

/// The fragment starts at the assembler's offset.
std::vector<Exit> emit_fragment(Assembler& code, const FragmentPlan& plan);

/// The end of every chain of lookup entries: it traps.
void emit_lookup_miss(Assembler& code);
/// An entry that takes indirect transfers to `target`, and passes the others to the entry at `next`.
Exit emit_lookup_entry(Assembler& code, uint64_t target, uint32_t next, bool is_guarded);

}  // namespace weft::itrace::x86
