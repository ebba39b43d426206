#pragma once

// To run from huge pages, some programs replace their code by a copy in anonymous memory, at the same
// address. Such memory can as well hold a JIT compiler's code, where a library used to be or beside one.

#include "capture/stacks/code_file.hpp"

namespace weft::capture {

/// Makes `mapping` one of the file that it is a copy of, if that is among its originals, and forgets those.
/// Call it once the code has run, as only then is the copy sure to have been made.
void find_original(CodeFiles& files, uint32_t pid, Mapping& mapping);

}  // namespace weft::capture
