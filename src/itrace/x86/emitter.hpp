#pragma once

#include "itrace/x86/assembler.hpp"
#include "itrace/x86/fragment_plan.hpp"

namespace weft::itrace::x86 {

/// A link site, which is patched to jump to the translation of `target` once that exists.
struct Exit {
  uint32_t site;
  uint64_t target;
};

/// The largest size of a fragment or a lookup entry.
constexpr uint32_t max_emitted_bytes = 128 << 10;

/// Emits a fragment at the assembler's offset, and returns its exits.
std::vector<Exit> emit_fragment(Assembler& code, const FragmentPlan& plan);

/// Emits code that reads the clock, and then jumps to the fragment in the entry slot.
void emit_timed_entry(Assembler& code);
/// Emits the miss that ends every chain of lookup entries.
void emit_lookup_miss(Assembler& code);
/// Emits a lookup entry. It handles indirect transfers to `target`, and passes all others to the entry at
/// `next`.
Exit emit_lookup_entry(Assembler& code, uint64_t target, uint32_t next, bool is_guarded);

}  // namespace weft::itrace::x86
