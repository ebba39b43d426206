#pragma once

#include "itrace/x86/assembler.hpp"
#include "itrace/x86/captures.hpp"

namespace weft::itrace::x86 {

/// Where a word of the present run goes, from the log's write position. The run's number comes first.
constexpr uint32_t offset_of_word(uint32_t word) { return 8 * word - 4; }

/// Emits code that copies a value to the log. An indirect transfer's target must be in r10.
void emit_capture(Assembler& code, const Capture& capture);
/// Emits code that logs a run of `words` words, and the `rep movs` with which it has just ended, after which
/// the program is at `next`. It traps instead if the copy went downwards, or took 64 KiB or more.
void emit_copy_record(Assembler& code, replay::RunId run, uint16_t words, uint64_t next);
/// Emits code that appends a reading of the time-stamp counter to the log, between two runs.
void emit_counter_record(Assembler& code);

}  // namespace weft::itrace::x86
