#pragma once

#include <weft/crash.hpp>

namespace weft::analysis::crashes {

/// Within the reader's range of time: the first crash in an instruction trace, or else the last among the
/// events.
std::optional<Crash> find_crash(Reader& reader, const SymbolOptions& symbols);

}  // namespace weft::analysis::crashes
