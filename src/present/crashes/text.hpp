#pragma once

#include <weft/crash.hpp>

#include "present/text/output.hpp"

namespace weft::present {

/// "SIGSEGV"
std::string signal_name(int signal);

/// With `has_stacks`, every store has its whole stack, as the crash always has.
void put_text_crash(Output& output, const Crash& crash, bool has_stacks);
void put_text_origin(Output& output, const ValueOrigin& origin, bool has_stacks);

}  // namespace weft::present
